"""Prometheus posting straight to Tocsin, as it would to an Alertmanager."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any

import msgspec
from marshmallow import fields, validate
from xxhash import xxh3_64_intdigest

from app.base.errors import Unreadable
from app.base.fields import Choice, Text, doc
from app.domain.events.model import FIRING, RESOLVED, Event
from app.domain.sources.body import check_count
from app.domain.sources.labelled import label_fingerprint, labelled_event
from app.domain.sources.model import SourceSchema, Unusable, WatchedSource
from app.domain.sources.values import map_of, object_of

# Prometheus splits what it has to send into posts of 256 alerts. Older versions send 64.
_FULL_POST_SIZES = (64, 256)


@dataclass(frozen=True, kw_only=True)
class PrometheusSource(WatchedSource):
    kind: Annotated[str, Choice(["prometheus"])]
    ignore_labels: Annotated[
        Sequence[str],
        fields.List(
            Text(256),
            validate=validate.Length(max=50),
            metadata=doc("Labels that differ between replicas, and so are left out of the key."),
        ),
    ] = field(default_factory=lambda: ["prometheus_replica"])

    resends = True

    def events(self, document: Any, now: datetime) -> list[Event | Unusable]:
        if not isinstance(document, list):
            raise Unreadable(
                "The body is not a list of alerts. A source of kind prometheus takes what"
                " Prometheus sends; for Alertmanager's webhook, use kind alertmanager."
            )
        check_count(document)
        entries = [self._event(object_of(alert), now) for alert in document]
        if self._value_labels:
            events = [entry for entry in entries if isinstance(entry, Event)]
            _mark_replaced(events)
            for event in events if len(entries) in _FULL_POST_SIZES else ():
                event.may_be_replaced = not self._value_labels.isdisjoint(event.labels)
        return entries

    def series_digests(self, labels: Mapping[str, str]) -> tuple[int, int]:
        """Of the ignored labels, and of those among them that do not name a replica."""
        if labels.keys().isdisjoint(self.ignore_labels):
            return 0, 0
        ignored = {name: labels[name] for name in self.ignore_labels if name in labels}
        return _digest(ignored), _digest(self.without_replica(ignored))

    def without_replica(self, labels: dict[str, str]) -> dict[str, str]:
        return _without(labels, self._replica_labels)

    @cached_property
    def _replica_labels(self) -> set[str]:
        return set(self.ignore_labels) - self._value_labels

    @cached_property
    def _value_labels(self) -> set[str]:
        return {name for name in self.ignore_labels if "replica" not in name.lower()}

    def _event(self, alert: dict[str, Any], now: datetime) -> Event | Unusable:
        labels = map_of(alert.get("labels"))
        if not labels:
            return Unusable("An alert has no labels. Give it at least an alertname.")
        identity = _without(labels, self.ignore_labels)
        event = labelled_event(self, alert, labels, FIRING, label_fingerprint(identity))
        # There is no status. The pipeline corrects this guess if the sender's clock is wrong.
        if event.ends_at is not None and event.ends_at <= now:
            event.status = RESOLVED
        return event


def _without(labels: dict[str, str], names: Iterable[str]) -> dict[str, str]:
    rest = labels.copy()
    for name in names:
        rest.pop(name, None)
    return rest


def _digest(labels: dict[str, str]) -> int:
    return xxh3_64_intdigest(msgspec.json.encode(labels, order="sorted")) if labels else 0


def _mark_replaced(events: list[Event]) -> None:
    """Mark each resolve that a newer series in the same post replaces.

    A large post is decided in parts, so the two may not be in the same part.
    """
    newest: dict[str, Event] = {}
    for event in events:
        known = newest.setdefault(event.fingerprint, event)
        if event.starts_at and (known.starts_at is None or known.starts_at < event.starts_at):
            newest[event.fingerprint] = event
    for event in events:
        successor = newest[event.fingerprint]
        if successor is not event and event.ends_at and successor.starts_at:
            is_later = event.ends_at <= successor.starts_at
            event.overlapped = is_later and successor.labels != event.labels


class PrometheusSourceSchema(SourceSchema):
    model = PrometheusSource
