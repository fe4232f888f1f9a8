"""Version 4 of the body that Alertmanager sends to a webhook."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import msgspec

from app.base.fields import JsonObject
from app.domain.events.alertmanager_view import alertmanager_view
from app.domain.events.model import FIRING, RESOLVED, Event
from app.domain.messages.model import DeliveryKind, Message
from app.domain.policies.label_matchers import label_of, label_reader_of

ROOT_ROUTE = "{}"

# Go's zero time, which Alertmanager gives as the end of an alert that fires.
_NO_END = datetime(1, 1, 1, tzinfo=UTC)


class _Alert(msgspec.Struct, rename="camel", gc=False):
    status: str
    labels: dict[str, str]
    annotations: dict[str, str]
    starts_at: datetime
    ends_at: datetime
    generator_url: str = msgspec.field(name="generatorURL")
    fingerprint: str


@dataclass(frozen=True, kw_only=True)
class Route:
    """What a body says about how it got to its receiver."""

    receiver: str
    key: str
    group_by: Sequence[str] | None
    max_alerts: int | None
    external_url: str


def alertmanager_body(messages: Sequence[Message], route: Route) -> JsonObject:
    first = messages[0]
    latest = {message.key: message for message in messages}.values()
    # If some must be cut, those that the receiver has never seen are cut last.
    changes = sorted(latest, key=lambda one: (one.kind is DeliveryKind.REMINDER, one.is_resolved))
    whole = [
        *(_changed(message) for message in changes),
        *(_alert(member.event, member.started_at) for member in first.members),
    ]
    alerts = _in_order(whole[: route.max_alerts or None])
    group_labels = _group_labels(route.group_by, changes[0].about, whole[0])
    is_firing = first.members_left_out or any(alert.status == FIRING for alert in whole)
    return {
        "receiver": route.receiver,
        "status": FIRING if is_firing else RESOLVED,
        "alerts": alerts,
        "groupLabels": group_labels,
        "commonLabels": _common([alert.labels for alert in alerts]),
        "commonAnnotations": _common([alert.annotations for alert in alerts]),
        "externalURL": route.external_url,
        "version": "4",
        "groupKey": f"{route.key}:{_written(group_labels)}",
        "truncatedAlerts": len(whole) - len(alerts) + first.members_left_out,
    }


def _changed(message: Message) -> _Alert:
    ended_at = (message.resolved_at or message.queued_at) if message.is_resolved else None
    return _alert(message.about, message.started_at or message.queued_at, ended_at)


def _alert(event: Event, started_at: datetime, ended_at: datetime | None = None) -> _Alert:
    view = alertmanager_view(event, started_at)
    return _Alert(
        FIRING if ended_at is None else RESOLVED,
        view.labels,
        view.annotations,
        view.starts_at.astimezone(UTC),
        (ended_at or _NO_END).astimezone(UTC),
        view.generator_url,
        view.fingerprint,
    )


def _in_order(alerts: list[_Alert]) -> list[_Alert]:
    """Alertmanager's order: by job, by instance, the fewest labels first, then label by label."""

    def place_of(alert: _Alert) -> tuple[object, ...]:
        labels = alert.labels
        leading = [(name not in labels, labels.get(name, "")) for name in ("job", "instance")]
        # An alert that lacks a label comes before one that has it.
        rest = [(-rank[name], labels[name]) for name in sorted(labels)]
        return *leading, len(labels), rest

    names = sorted({name for alert in alerts for name in alert.labels})
    rank = {name: number for number, name in enumerate(names)}
    return sorted(alerts, key=place_of)


def _group_labels(group_by: Sequence[str] | None, event: Event, alert: _Alert) -> dict[str, str]:
    if group_by is None or "fingerprint" in group_by:
        # Each alert is a group of its own, as with `group_by: ['...']` in Alertmanager.
        return alert.labels
    return {
        label_of(field): value for field in group_by if (value := label_reader_of(field)(event))
    }


def _common(entries: Sequence[Mapping[str, str]]) -> dict[str, str]:
    return {
        name: value
        for name, value in entries[0].items()
        if all(other.get(name) == value for other in entries)
    }


def _written(labels: Mapping[str, str]) -> str:
    pairs = (f"{name}={json.dumps(labels[name], ensure_ascii=False)}" for name in sorted(labels))
    return f"{{{', '.join(pairs)}}}"
