"""What an import builds up: items, secrets, and notes on what could not be converted."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from app.base.errors import FieldPath
from app.base.secrets import PREFIX
from app.config_files.loading import BadFiles
from app.config_files.reading import Parsed
from tocsin.local.folder import write_private

# A YAML mapping, in Alertmanager's file or in the file that is written.
Block = dict[str, Any]


@dataclass(frozen=True)
class _Secret:
    place: str
    # One of these two.
    value: str | None
    file: str | None


@dataclass
class Imported:
    file: Path
    parsed: Parsed
    document: dict[str, list[Block]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    _secrets: dict[str, _Secret] = field(default_factory=dict)

    def place(self, path: FieldPath) -> str:
        return f"{self.file}:{self.parsed.line_of(path)}"

    def note(self, path: FieldPath, text: str) -> None:
        if (note := f"{self.place(path)}: {text}") not in self.notes:
            self.notes.append(note)

    def note_unused(self, path: FieldPath, block: Block, used: Collection[str]) -> None:
        for key in block:
            if key not in used:
                self.note((*path, key), f"Not carried over: {key}.")

    @contextmanager
    def reading(self, path: FieldPath) -> Iterator[None]:
        """Alertmanager would refuse such a file too, so this only says where the trouble is."""
        try:
            yield
        except ValueError as error:
            raise BadFiles(f"{self.place(path)}: {error}.") from None
        except (TypeError, AttributeError, KeyError):
            problem = "This is not valid for Alertmanager. Run `amtool check-config` on it."
            raise BadFiles(f"{self.place(path)}: {problem}") from None

    def add(self, section: str, wanted_name: str, spec: Block) -> Block:
        """Add an item, under the nearest name that is valid and free."""
        items = self.document.setdefault(section, [])
        stem = re.sub(r"[^A-Za-z0-9_.]+", "-", wanted_name).strip("-_.")[:56] or "unnamed"
        items.append({"name": _free(stem, "-", {item["name"] for item in items}), **spec})
        return items[-1]

    def secret(self, wanted_name: str, path: FieldPath, value: str | None, file: str | None) -> str:
        """Return a reference to the secret. Equal secrets share one."""
        for name, known in self._secrets.items():
            if (known.value, known.file) == (value, file):
                return name
        stem = PREFIX + re.sub("[^A-Z0-9]+", "_", wanted_name.upper()).strip("_")[:90]
        name = _free(stem, "_", self._secrets)
        self._secrets[name] = _Secret(self.place(path), value, file)
        return name

    def write_secrets(self, folder: Path | None) -> list[str]:
        """Write those that can be written, and say what to do about each."""
        notes = []
        for name, secret in self._secrets.items():
            if secret.value is None:
                notes.append(f"{secret.place}: Set {name} to the content of {secret.file}.")
            elif folder is None:
                notes.append(f"{secret.place}: Set {name} to this value, or use --secrets-dir.")
            else:
                _write(folder / name, f"{secret.value}\n".encode())
        return notes


def _free(stem: str, separator: str, taken: Collection[str]) -> str:
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}{separator}{number}"
    return name


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.exists() and path.read_bytes() != content:
            raise BadFiles(f"{path} holds another secret. Move it, or choose another folder.")
        write_private(path, content)
    except OSError as error:
        raise BadFiles(f"Cannot write {path}: {error.strerror}.") from None
