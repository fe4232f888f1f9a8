"""The secrets and programs that the configuration needs, by the role that must have them."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from app.base.secret_fields import Purpose, secrets_in
from app.domain.config.snapshot import Config
from app.domain.jobs.kinds.shell import Shell

API = "api"
SECRET, PROGRAM = "secret", "program"
# Stands for whatever TOCSIN_TOFU_BINARY names.
TOFU = "tofu"

_ROLE_OF_KIND = {"channel": "deliveries", "source": API, "check": "probes"}
_PROGRAM_OF_KIND = {"workspace": TOFU, "project": "ansible-playbook"}


class Requirement(NamedTuple):
    role: str
    sort: str
    name: str
    # Such as "channel ops".
    user: str


@lru_cache(maxsize=2)
def requirements_of(config: Config) -> list[Requirement]:
    return [need for one in config.every_item() for need in _requirements_of_item(*one)]


def _requirements_of_item(kind: str, name: str, item: Any) -> Iterator[Requirement]:
    if getattr(item, "enabled", True):
        role, user = _ROLE_OF_KIND.get(kind, "jobs"), f"{kind} {name}"
        for use in secrets_in(item):
            if not use.may_be_unset:
                reader = API if use.purpose is Purpose.SOURCE else role
                yield Requirement(reader, SECRET, use.reference, user)
        yield from (Requirement(role, PROGRAM, one, user) for one in _programs_of(kind, item))


def _programs_of(kind: str, item: Any) -> Iterator[str]:
    if kind in _PROGRAM_OF_KIND:
        yield _PROGRAM_OF_KIND[kind]
        if item.git is not None:
            yield "git"
    if kind == "check" and item.kind == "ping":
        yield "ping"
    for holder in item.steps_by_path.values() if kind == "runbook" else [item]:
        if isinstance(action := getattr(holder, "action", None), Shell) and action.argv:
            yield action.argv[0]
