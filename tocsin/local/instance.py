"""Where the instance on this machine keeps its files, and how a client finds it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from platformdirs import user_data_path

TOKEN_FILE = "admin.token"
_ADDRESS_FILE = "instance.json"


@dataclass(frozen=True)
class LocalInstance:
    url: str
    secrets_dir: str

    def announce(self, folder: Path) -> None:
        (folder / _ADDRESS_FILE).write_text(json.dumps(asdict(self)))


def data_path(given: Path | None) -> Path:
    return (given or user_data_path("tocsin")).expanduser().resolve()


def find_instance(folder: Path) -> LocalInstance | None:
    """The instance that last ran in this folder."""
    try:
        return LocalInstance(**json.loads((folder / _ADDRESS_FILE).read_bytes()))
    except (OSError, ValueError):
        return None
