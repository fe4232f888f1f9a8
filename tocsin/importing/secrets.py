"""The secrets that an import finds, and the references that stand for them."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from app.base.secrets import PREFIX
from app.config_files.loading import BadFiles
from tocsin.importing.blocks import Block
from tocsin.local.folder import write_private

# What Alertmanager's status page shows, or what a deployment tool would have filled in.
_PLACEHOLDER = re.compile(r"^<.*>$|^\$[A-Z_][A-Z0-9_]*$|\$\{\w.*\}|\{\{.*\}\}|^ENC\[")


class Secret(NamedTuple):
    place: str
    # None if the files do not hold it.
    value: str | None
    # It completes "Set NAME to …", and never quotes a value.
    description: str


def secret_in(block: Block, key: str) -> Secret | None:
    if value := block.get(key):
        value = value.strip()
        if _PLACEHOLDER.search(value):
            return Secret(block.place_of(key), None, f"the real value of {key}")
        return Secret(block.place_of(key), value, f"the value of {key}")
    if file := block.get(f"{key}_file"):
        return Secret(block.place_of(f"{key}_file"), None, f"the content of {file}")
    return None


class SecretList:
    def __init__(self) -> None:
        self.by_name: dict[str, Secret] = {}

    def add(self, wanted_name: str, secret: Secret, *, is_global: bool = False) -> str:
        """Returns its reference. Equal values share none: they may be placeholders."""
        stem = PREFIX + re.sub("[^A-Z0-9]+", "_", wanted_name.upper()).strip("_")[:90]
        if is_global and self.by_name.get(stem) == secret:
            return stem
        name = free_name(stem, "_", self.by_name)
        self.by_name[name] = secret
        return name

    def write(self, folder: Path | None) -> dict[str, Secret]:
        """Write those that can be written. Returns the others."""
        values = {name: one.value for name, one in self.by_name.items() if one.value}
        if folder is None:
            return self.by_name
        for name, value in values.items():
            _write(folder / name, value.encode())
        return {name: one for name, one in self.by_name.items() if name not in values}


def free_name(stem: str, separator: str, taken: Collection[str]) -> str:
    name, number = stem, 1
    while name in taken:
        number += 1
        name = f"{stem}{separator}{number}"
    return name


def _write(path: Path, content: bytes) -> None:
    """With no final line break, which `kubectl create secret --from-file` would keep."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if path.exists() and path.read_bytes().rstrip(b"\n") != content:
            raise BadFiles(f"{path} holds another secret. Move it, or choose another folder.")
        write_private(path, content)
    except OSError as error:
        raise BadFiles(f"Cannot write {path}: {error.strerror}.") from None
