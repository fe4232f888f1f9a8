"""The folder and settings of a demonstration, which must never touch a real instance."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.base.errors import CannotStart
from tocsin.local.child import Child
from tocsin.local.folder import MASTER_KEY_FILE
from tocsin.local.instance import TOKEN_FILE, data_path

_MARK = "demo"
_KEPT_SETTINGS = ("CACHE_DIR", "POSTGRES_ACCOUNT", "PUBLIC_URL", "SWEEP_INTERVAL", "LOG_LEVEL")


@contextmanager
def demo_folder(given: Path | None) -> Iterator[Path]:
    """The folder given, or else one that is deleted afterwards."""
    for variable in [name for name in os.environ if name.startswith("TOCSIN_")]:
        if variable.removeprefix("TOCSIN_") not in _KEPT_SETTINGS:
            del os.environ[variable]
    os.environ["TOCSIN_EGRESS_ALLOW"] = "127.0.0.1"
    # One channel fails on purpose, and its warnings would bury the link.
    os.environ.setdefault("TOCSIN_LOG_LEVEL", "error")
    with tempfile.TemporaryDirectory(prefix="tocsin-demo-") as scratch:
        folder = data_path(given or Path(scratch))
        is_used = (folder / MASTER_KEY_FILE).exists() or (folder / TOKEN_FILE).exists()
        if is_used and not (folder / _MARK).exists():
            raise CannotStart(f"{folder} holds a real instance. Give the demo another --data-dir.")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / _MARK).touch()
        yield folder


def demo_child(folder: Path) -> Child:
    return Child("demo", [sys.executable, "-P", "-m", "tocsin.demo", folder], dict(os.environ))
