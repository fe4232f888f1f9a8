"""Structured log records whose message starts with ALERT:."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Any

import msgspec
from marshmallow import fields, validate

from app.base.fields import Choice, JsonObject, Name, doc
from app.domain.events.model import FIRING, Event, LogLine
from app.domain.events.severity import CRITICAL, RANK
from app.domain.sources.body import check_count, parse_json_lines
from app.domain.sources.log_fields import DEFAULT_FIELDS, SHAPES, allowed
from app.domain.sources.model import Source, SourceSchema, Unusable
from app.domain.sources.values import first_text, object_of

PREFIX = "ALERT:"

# Every record has these. They are not attributes of the line, so they do not count as dropped.
_ENVELOPE = {"message", "msg", "time", "timestamp", "ts", "level", "levelname"}
_SHOWABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]{0,39}")


@dataclass(frozen=True, kw_only=True)
class LogSource(Source):
    kind: Annotated[str, Choice(["log"])]
    allowed_fields: Annotated[
        Mapping[str, str],
        fields.Dict(
            Name(),
            Choice(SHAPES),
            validate=validate.Length(max=200),
            metadata=doc("Each key that may be kept, with the shape that its value must have."),
        ),
    ] = field(default_factory=lambda: dict(DEFAULT_FIELDS))
    severity: Annotated[str, Choice(RANK)] = CRITICAL
    daily_cap: Annotated[
        int,
        fields.Integer(
            strict=True,
            validate=validate.Range(1, 100_000),
            metadata=doc(
                "The maximum number of alerts in a UTC day. One log statement may use a tenth."
            ),
        ),
    ] = 1000

    # The raw body holds the fields that the allow-list removes.
    keeps_raw_body = False
    body_advice = "Send JSON log records: one, a list, or one on each line."

    def read(self, content: bytes) -> Any:
        return parse_json_lines(content, self.body_advice)

    def events(self, document: Any, now: datetime) -> list[Event | Unusable]:
        values, problem = document
        records = [one for value in values for one in (value if type(value) is list else [value])]
        hour = now.replace(minute=0, second=0, microsecond=0)
        found: list[Event | Unusable] = [
            self._event(record, message, hour)
            for record in map(object_of, records)
            if (message := first_text(record, "message", "msg")).startswith(PREFIX)
        ]
        check_count(found)
        return [*found, Unusable(problem)] if problem else found

    def _event(self, record: dict[str, Any], message: str, hour: datetime) -> Event:
        # This shape means that the sender has already filtered and merged its lines.
        is_digested = record.get("type") == "alert" and isinstance(record.get("fields"), dict)
        offered = record["fields"] if is_digested else _attributes(record)
        tally = allowed(record, {"dropped": "count", "repeats": "count"}) if is_digested else {}
        kept = allowed(offered, self.allowed_fields)
        dropped = offered.keys() - kept.keys()
        identity = msgspec.json.encode([message, kept, hour])
        return Event(
            source=self.name,
            kind=self.kind,
            name=message.removeprefix(PREFIX).strip() or message,
            status=FIRING,
            severity=self.severity,
            host=str(kept.get("host", "")),
            fingerprint=hashlib.sha256(identity).hexdigest()[:32],
            summary=message,
            labels={key: str(value) for key, value in kept.items()},
            ends_at=hour + timedelta(hours=1),
            log=LogLine(
                fields=kept,
                dropped=len(dropped) + int(tally.get("dropped", 0)),
                dropped_names=sorted(filter(_SHOWABLE_NAME.fullmatch, dropped))[:20],
                repeats=max(int(tally.get("repeats", 1)), 1),
            ),
        )


class LogSourceSchema(SourceSchema):
    model = LogSource


def _attributes(record: dict[str, Any]) -> JsonObject:
    return {key: value for key, value in record.items() if key not in _ENVELOPE}
