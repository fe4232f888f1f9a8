"""What a platform provider reports. A provider is a function from the settings to a snapshot."""

from dataclasses import dataclass
from datetime import datetime

# For one reading of a platform.
SECONDS_IN_ALL = 20


class PlatformUnreadable(Exception):
    """The message is shown in an alert, so it holds no credential."""


@dataclass(frozen=True)
class Member:
    name: str
    is_online: bool
    detail: str


@dataclass(frozen=True)
class Application:
    name: str
    wanted: int
    healthy: int

    @property
    def unhealthy(self) -> int:
        return max(self.wanted - self.healthy, 0)


@dataclass(frozen=True)
class Replica:
    """A platform either counts restarts, or only says when the latest start was."""

    name: str
    restart_count: int = 0
    started_at: str = ""


@dataclass(frozen=True)
class Volume:
    name: str
    backup_due_at: datetime | None = None
    backup_error: str | None = None


@dataclass(frozen=True)
class Snapshot:
    members: list[Member]
    applications: list[Application]
    replicas: list[Replica]
    volumes: list[Volume]
    records_failed_backups: bool = True
