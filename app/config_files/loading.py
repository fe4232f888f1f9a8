"""Files and folders, joined into one document that remembers where each part was written."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from app.base.errors import DomainError, FieldPath, each_error
from app.config_files.reading import BadYaml, Parsed, parse_documents
from app.config_files.sections import kind_of
from app.config_files.shapes import Shape, file_shape

LARGEST_FILE = 8 * 1024 * 1024

_SUFFIXES = (".yaml", ".yml")


class BadFiles(DomainError):
    """One line for each problem: FILE:LINE: FIELD: CAUSE."""


class ConfigFiles:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.origin = (
            ", ".join(path.resolve().name for path in paths)
            .encode("ascii", "replace")
            .decode()[:200]
        )
        self.sections: dict[str, Any] = {}
        # By section and position: the file, its document, and the path within that.
        self._places: dict[FieldPath, tuple[Path, Parsed, FieldPath]] = {}
        for file in dict.fromkeys(file for path in paths for file in _files_in(path)):
            for parsed in parse_file(file, file_shape()):
                self._add(file, parsed)
        if not self._places:
            raise BadFiles(f"{', '.join(map(str, paths))}: There is no configuration here.")
        self.tests = self.sections.pop("tests", [])

    def place_of(self, path: FieldPath) -> str:
        for length in (2, 1):
            if place := self._places.get(path[:length]):
                file, parsed, start = place
                return f"{file}:{parsed.line_of((*start, *path[length:]))}"
        return self.origin

    def problems_in(self, errors: object) -> BadFiles:
        """The errors of a schema or of the API, each with its file and line."""
        found = [(_split(path), text) for path, text in each_error(errors)]
        lines = (f"{self.place_of(path)}: {self._name_of(path)}: {text}" for path, text in found)
        return BadFiles("\n".join(lines))

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        from marshmallow import ValidationError

        try:
            yield
        except ValidationError as error:
            raise self.problems_in(error.messages) from None

    def _add(self, file: Path, parsed: Parsed) -> None:
        if parsed.value is None:
            return
        if not isinstance(parsed.value, dict):
            raise BadFiles(f"{file}:{parsed.line_of(())}: Begin with a section, such as `rules:`.")
        # An empty mapping is a configuration too: the one with nothing in it.
        self._places.setdefault((), (file, parsed, ()))
        for section, items in parsed.value.items():
            if not section.startswith("x-"):
                self._add_section(file, parsed, section, [] if items is None else items)

    def _add_section(self, file: Path, parsed: Parsed, section: str, items: Any) -> None:
        self._places.setdefault((section,), (file, parsed, (section,)))
        if not isinstance(items, list):
            if section in file_shape()["properties"]:
                place = f"{file}:{parsed.line_of((section,))}"
                raise BadFiles(f"{place}: {section}: Give a list, with a - before each item.")
            items = []
        joined = self.sections.setdefault(section, [])
        for position, item in enumerate(items):
            self._places[section, str(len(joined))] = (file, parsed, (section, str(position)))
            joined.append(item)

    def _name_of(self, path: FieldPath) -> str:
        """Such as `rule restart: cooldown`."""
        if len(path) < 2 or path[:2] not in self._places:
            return ".".join(path)
        section, position, *inner = path
        item = (self.tests if section == "tests" else self.sections[section])[int(position)]
        name = item.get("name") if isinstance(item, dict) else None
        which = f"{kind_of(section)} {name}" if isinstance(name, str) else section
        return f"{which}: {'.'.join(inner)}" if inner else which


def parse_file(file: Path, shape: Shape) -> list[Parsed]:
    try:
        with file.open("rb") as opened:
            content = opened.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise BadFiles(f"{file}: It is larger than 8 MiB.")
        return parse_documents(content, shape)
    except OSError as error:
        raise BadFiles(f"{file}: {error.strerror}.") from None
    except BadYaml as error:
        raise BadFiles(f"{file}:{error.line}: {error}") from None


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    # A mounted ConfigMap holds each file twice, once under a hidden folder.
    return sorted(
        file
        for file in path.rglob("*")
        if file.suffix.lower() in _SUFFIXES
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    )


def _split(path: FieldPath) -> FieldPath:
    """A service names a nested field with dots."""
    return tuple(part for step in path for part in step.split("."))
