"""The step that runs nothing: it waits for a time, or until the alert resolves."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any

from marshmallow import ValidationError, validates_schema

from app.base.durations import format_duration
from app.base.fields import Choice, Duration, ModelSchema, doc

WAIT = "wait"
USUAL_TIMEOUT = timedelta(minutes=5)


@dataclass(frozen=True, kw_only=True)
class Wait:
    kind: Annotated[str, Choice([WAIT])]
    duration: Annotated[timedelta | None, Duration("How long.", "100ms", "1d", data_key="for")] = (
        None
    )
    until: Annotated[
        str | None, Choice(["resolved"], metadata=doc("Wait for the alert to resolve."))
    ] = None
    timeout: Annotated[
        timedelta | None,
        Duration("With until: the step fails after this long. By default 5m.", "100ms", "1d"),
    ] = None

    @property
    def longest(self) -> timedelta:
        return self.duration or self.timeout or USUAL_TIMEOUT

    def describe(self) -> str:
        longest = format_duration(self.longest)
        return f"wait up to {longest} for the alert to resolve" if self.until else f"wait {longest}"


class WaitSchema(ModelSchema):
    model = Wait

    @validates_schema
    def _waits_for_one_thing(self, wait: dict[str, Any], **_: Any) -> None:
        if (wait["duration"] is None) == (wait["until"] is None):
            raise ValidationError("Give either for: 30s, or until: resolved.", "for")
        if wait["timeout"] and not wait["until"]:
            raise ValidationError("Only a wait with until can have this.", "timeout")
