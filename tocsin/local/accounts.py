"""Who runs PostgreSQL when Tocsin is root, which PostgreSQL refuses to be."""

import grp
import itertools
import os
import pwd
from pathlib import Path
from typing import NamedTuple

from app.base.errors import CannotStart

# Above the ids that useradd gives out, and below those of systemd's dynamic users.
_FIRST_UNUSED_ID = 60700


class Account(NamedTuple):
    uid: int
    gid: int


def server_account() -> Account | None:
    """None unless Tocsin is root. Not `nobody`, since other services run as that."""
    if os.geteuid() != 0:
        return None
    if name := os.environ.get("TOCSIN_POSTGRES_ACCOUNT"):
        return _named(name)
    taken = {one.pw_uid for one in pwd.getpwall()} | {one.gr_gid for one in grp.getgrall()}
    unused = next(number for number in itertools.count(_FIRST_UNUSED_ID) if number not in taken)
    return Account(unused, unused)


def initdb_account() -> Account | None:
    """Unlike the server, initdb needs an account that has a name."""
    if os.geteuid() != 0:
        return None
    return _named(os.environ.get("TOCSIN_POSTGRES_ACCOUNT") or "nobody")


def hand_over(folder: Path, account: Account) -> None:
    """The folder itself goes last, so that an interrupted hand-over is done again."""
    if folder.stat().st_uid == account.uid:
        return
    # Its old owner could have left links in it, so none is followed.
    for _, folders, files, descriptor in os.fwalk(folder.resolve()):
        for name in (*folders, *files):
            os.chown(name, *account, dir_fd=descriptor, follow_symlinks=False)
    os.chown(folder, *account)


def _named(name: str) -> Account:
    try:
        found = pwd.getpwnam(name)
    except KeyError:
        raise CannotStart(
            f"There is no account named {name}. Set TOCSIN_POSTGRES_ACCOUNT to one that exists."
        ) from None
    return Account(found.pw_uid, found.pw_gid)
