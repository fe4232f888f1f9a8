"""A built-in monitor, and the settings that an operator can change."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from enum import StrEnum
from typing import Annotated, Generic, TypeVar

from marshmallow import fields

from app.base.fields import Choice, Duration, ModelSchema, Name
from app.domain.events.severity import RANK, WARNING

Facts = TypeVar("Facts", contravariant=True)


class SourceState(StrEnum):
    OK = "ok"
    NOT_CONFIGURED = "not-configured"
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True, slots=True)
class Observation:
    subject: str
    value: float
    summary: str


@dataclass(frozen=True)
class Reading:
    """What a monitor saw. Unless the source is OK, nothing may be concluded from it."""

    observations: list[Observation] = field(default_factory=list)
    state: SourceState = SourceState.OK
    detail: str = ""
    # Subjects that exist, but could not be read this time.
    unknown: frozenset[str] = frozenset()


@dataclass(frozen=True)
class MonitorSettings:
    """What an operator changed. None leaves the default."""

    name: Annotated[str, Name()]
    enabled: Annotated[bool | None, fields.Boolean()] = None
    threshold: Annotated[float | None, fields.Float()] = None
    duration: Annotated[
        timedelta | None,
        Duration(
            "How long the condition must be true to fire, and false to resolve.", longest="7d"
        ),
    ] = None
    severity: Annotated[str | None, Choice(RANK)] = None


@dataclass(frozen=True)
class Monitor(Generic[Facts]):
    name: str
    description: str
    read: Callable[[Facts], Reading]
    unit: str
    threshold: float
    duration: timedelta = timedelta()
    severity: str = WARNING
    comparison: str = ">="
    enabled: bool = True
    # Its subject is a channel, which is not sent the alert.
    is_about_channel: bool = False
    # Its alert goes to every channel, whatever the channel's own filters say.
    is_for_every_channel: bool = False

    def holds(self, value: float) -> bool:
        return value >= self.threshold if self.comparison == ">=" else value <= self.threshold

    def with_settings(self, settings: MonitorSettings | None) -> "Monitor[Facts]":
        changed = vars(settings) if settings else {}
        return replace(
            self, **{name: value for name, value in changed.items() if value is not None}
        )


class MonitorSettingsSchema(ModelSchema):
    model = MonitorSettings


def not_configured(detail: str) -> Reading:
    return Reading(state=SourceState.NOT_CONFIGURED, detail=detail)


def unavailable(detail: str) -> Reading:
    return Reading(state=SourceState.UNAVAILABLE, detail=detail)
