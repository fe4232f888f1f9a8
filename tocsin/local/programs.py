"""Installs PostgreSQL and Valkey from conda-forge, once for each user, without root."""

import asyncio
import fcntl
import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from platformdirs import site_cache_path, user_cache_path

from app.base.errors import CannotStart
from tocsin.local.helper import in_helper_process

# A data folder belongs to one major version of PostgreSQL.
POSTGRESQL = "postgresql=18"
VALKEY = "valkey-server=9"


def cache_folder() -> Path:
    if chosen := os.environ.get("TOCSIN_CACHE_DIR"):
        return Path(chosen).resolve()
    # PostgreSQL will not run as root, and the account it runs as cannot enter root's home.
    return site_cache_path("tocsin") if os.geteuid() == 0 else user_cache_path("tocsin")


def installed(*packages: str) -> Path:
    """The folder that holds the packages' programs. They are downloaded on first use."""
    name = re.sub(r"[^\w.]+", "-", "+".join(packages))
    prefix = cache_folder() / name
    complete = prefix / ".complete"
    if not complete.exists():
        in_helper_process(_install_once, packages, prefix, complete)
    return prefix / "bin"


def _install_once(packages: Sequence[str], prefix: Path, complete: Path) -> None:
    os.umask(0o022)
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if complete.exists():
                return
            print(f"Installing {', '.join(packages)} in {prefix}", file=sys.stderr, flush=True)
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_install(packages, prefix))
            complete.touch()
    except Exception as error:
        raise CannotStart(
            f"Cannot install {', '.join(packages)} from conda-forge: {error}\n"
            "Check the network and TOCSIN_CACHE_DIR, or use your own servers with"
            " TOCSIN_DATABASE_URL and TOCSIN_REDIS_URL."
        ) from None


async def _install(packages: Sequence[str], prefix: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    downloads = prefix.parent / "downloads"
    records = await solve(
        ["conda-forge"],
        packages,
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=downloads, show_progress=False)
