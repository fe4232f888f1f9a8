"""YAML mappings that remember where they were written, even after files are merged."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from app.base.errors import FieldPath
from app.config_files.loading import BadFiles
from app.config_files.reading import BadYaml, Parsed, parse_documents, typed


class Block(dict[str, Any]):
    """Its values are text, None, lists and other blocks."""

    def __init__(self, place: str, entries: Mapping[str, Any] | None = None) -> None:
        super().__init__(entries or {})
        self.place = place
        self.places: dict[str, str] = dict(getattr(entries, "places", {}))

    def place_of(self, key: str) -> str:
        return self.places.get(key, self.place)

    def child(self, *keys: str) -> "Block":
        """The mapping under those keys, or an empty one."""
        found = self.get(keys[0]) or Block(self.place_of(keys[0]))
        if not isinstance(found, Block):
            raise BadFiles(f"{self.place_of(keys[0])}: {keys[0]} must be a mapping.")
        return found.child(*keys[1:]) if keys[1:] else found

    def children(self, key: str) -> list["Block"]:
        place, found = self.place_of(key), self.get(key) or []
        if not isinstance(found, list) or not all(isinstance(one, Block | None) for one in found):
            raise BadFiles(f"{place}: {key} must be a list of mappings.")
        return [Block(place) if one is None else one for one in found]

    def words(self, key: str) -> list[str]:
        found = self.get(key) or []
        if not isinstance(found, list) or not all(isinstance(one, str) for one in found):
            raise BadFiles(f"{self.place_of(key)}: {key} must be a list of texts, such as [a, b].")
        return found

    def flag(self, key: str, *, default: bool = False) -> bool:
        value = default if self.get(key) is None else typed(str(self[key]), {"type": "boolean"})
        if not isinstance(value, bool):
            raise BadFiles(f"{self.place_of(key)}: {key} must be true or false.")
        return value


def located(parsed: Parsed, origin: str) -> Any:
    """The document's value, with each mapping as a block."""

    def convert(value: Any, path: FieldPath) -> Any:
        if isinstance(value, list):
            return [convert(one, (*path, str(number))) for number, one in enumerate(value)]
        if not isinstance(value, dict):
            return value
        block = Block(f"{origin}:{parsed.line_of(path)}")
        for key, one in value.items():
            block[key] = convert(one, (*path, key))
            block.places[key] = f"{origin}:{parsed.line_of((*path, key))}"
        return block

    return convert(parsed.value, ())


def embedded(content: bytes | str, origin: str) -> Block:
    """A YAML document that is the value of a key in another one."""
    try:
        found = [located(parsed, origin) for parsed in parse_documents(content, {})]
    except BadYaml as error:
        raise BadFiles(f"{origin}:{error.line}: {error}") from None
    return next((one for one in found if isinstance(one, Block)), Block(origin))


@contextmanager
def reading(place: str) -> Iterator[None]:
    """Alertmanager would refuse such a file too, so this only says where the trouble is."""
    try:
        yield
    except ValueError as error:
        raise BadFiles(f"{place}: {str(error).removesuffix('.')}.") from None
    except (TypeError, AttributeError, KeyError):
        problem = "This is not valid for Alertmanager. Run `amtool check-config` on it."
        raise BadFiles(f"{place}: {problem}") from None
