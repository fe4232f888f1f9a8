"""Which items name each secret, and which of them must not share one."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from app.base.secret_fields import Purpose, SecretUse, secrets_in
from app.base.secrets import REFERENCE_PATTERN
from app.domain.config.snapshot import Config

# An unreadable item has no fields to ask. One of any other kind may run jobs.
_PURPOSE_OF_UNREADABLE = {
    "channel": Purpose.RECEIVER,
    "check": Purpose.RECEIVER,
    "source": Purpose.SOURCE,
}


class SecretUser(NamedTuple):
    kind: str
    name: str
    purpose: Purpose

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@lru_cache(maxsize=2)
def secret_users(config: Config) -> Mapping[str, Sequence[SecretUser]]:
    """By secret. Items that are turned off or unreadable count too: they can come back."""
    users = defaultdict(list)
    for kind, name, item in config.every_item():
        for use in secrets_in(item):
            users[use.reference].append(SecretUser(kind, name, use.purpose))
    for (kind, name), unreadable in config.unreadable.items():
        purpose = _PURPOSE_OF_UNREADABLE.get(kind, Purpose.JOB)
        for reference in re.findall(REFERENCE_PATTERN, str(unreadable.spec)):
            users[reference].append(SecretUser(kind, name, purpose))
    return dict(users)


def forbidden_sharing(config: Config, item: object) -> Iterator[tuple[SecretUse, SecretUser]]:
    """Whoever can configure chooses where a receiver's secret goes, and so could read it.

    It must therefore never be a job's or a source's secret too.
    """
    for use in secrets_in(item):
        for other in secret_users(config).get(use.reference, ()):
            if (use.purpose is Purpose.RECEIVER) != (other.purpose is Purpose.RECEIVER):
                yield use, other
