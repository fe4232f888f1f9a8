"""Healthchecks' webhook integration. Its user writes the body, so three shapes are accepted."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from app.base.fields import Choice
from app.domain.events.model import FIRING, RESOLVED, Event
from app.domain.events.severity import CRITICAL
from app.domain.sources.model import Source, SourceSchema, Unusable
from app.domain.sources.values import first_text, lower_keys, map_of, short_hash, time_of

TEMPLATE = '{"status": "$STATUS", "now": "$NOW", "check": $JSON}'


@dataclass(frozen=True, kw_only=True)
class HealthchecksSource(Source):
    kind: Annotated[str, Choice(["healthchecks"])]

    # Whoever knows a check's UUID can ping it, and so hide its failure.
    secret_fields = frozenset(
        {"code", "uuid", "ping_url", "update_url", "pause_url", "resume_url", "badge_url"}
    )
    body_advice = f'Write $NAME_JSON in place of "$NAME", or use this body: {TEMPLATE}'

    def events(self, document: Any, now: datetime) -> list[Event | Unusable]:
        outer = lower_keys(document)
        # $STATUS is the change that is reported. The status inside $JSON may be newer.
        check = {**lower_keys(outer.get("check")), **outer}
        name = first_text(check, "name", "slug")
        identity = first_text(check, "code", "uuid", "slug", "name")
        if not identity:
            return [Unusable(f"The body names no check. Use this body: {TEMPLATE}")]
        is_up = first_text(check, "status").strip().lower() == "up"
        changed_at = time_of(check.get("now"))
        event = Event(
            source=self.name,
            kind=self.kind,
            name=name or "Unnamed check",
            status=RESOLVED if is_up else FIRING,
            severity=CRITICAL,
            fingerprint=short_hash(identity),
            summary=f"{name or 'The check'} is {'up' if is_up else 'down'}",
            labels=map_of({label: check.get(label) for label in ("slug", "tags")}),
            annotations=map_of(
                {"description": check.get("desc"), "last_ping": check.get("last_ping")}
            ),
            starts_at=None if is_up else changed_at,
            ends_at=changed_at if is_up else None,
            # The integration's Test button.
            one_shot=name == "TEST",
            is_state_change=True,
        )
        return [event]


class HealthchecksSourceSchema(SourceSchema):
    model = HealthchecksSource
