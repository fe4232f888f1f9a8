"""The secrets and programs that the configuration needs, by the role that must have them."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from app.base.secrets import REFERENCE_PATTERN
from app.domain.config.kinds import KINDS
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
    needs = []
    for kind, name, item in config.every_item():
        if getattr(item, "enabled", True):
            role, user = _ROLE_OF_KIND.get(kind, "jobs"), f"{kind} {name}"
            needs += [
                Requirement(role, SECRET, one, user) for one in secrets_in(KINDS[kind].dump(item))
            ]
            needs += [Requirement(role, PROGRAM, one, user) for one in _programs_of(kind, item)]
    return needs


def secrets_in(spec: dict[str, Any]) -> Iterator[str]:
    for field, value in spec.items():
        if field == "secret_env":
            yield from value.values()
        elif isinstance(value, dict):
            yield from secrets_in(value)
        # The old secret of a rotation may already be gone.
        elif field != "previous_secret_ref" and re.fullmatch(REFERENCE_PATTERN, str(value)):
            yield value


def _programs_of(kind: str, item: Any) -> Iterator[str]:
    if kind in _PROGRAM_OF_KIND:
        yield _PROGRAM_OF_KIND[kind]
        if item.git is not None:
            yield "git"
    if kind == "check" and item.kind == "ping":
        yield "ping"
    if isinstance(action := getattr(item, "action", None), Shell) and action.argv:
        yield action.argv[0]
