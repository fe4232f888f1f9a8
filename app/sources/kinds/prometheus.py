"""Prometheus posting straight to Tocsin, as it would to an Alertmanager."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from marshmallow import fields, validate

from app.errors import Unreadable
from app.events.model import FIRING, RESOLVED, Event
from app.fields import Choice, Text, doc
from app.sources.body import check_count
from app.sources.labelled import label_fingerprint, labelled_event
from app.sources.model import Source, Unusable, WatchedSourceSchema
from app.sources.values import map_of, object_of


@dataclass(frozen=True, kw_only=True)
class PrometheusSource(Source):
    ignore_labels: Sequence[str] = ("prometheus_replica",)

    resends = True

    def events(self, document: Any, now: datetime) -> list[Event | Unusable]:
        if not isinstance(document, list):
            raise Unreadable(
                "The body is not a list of alerts. A source of kind prometheus takes what"
                " Prometheus sends; for Alertmanager's webhook, use kind alertmanager."
            )
        check_count(document)
        return [self._event(object_of(alert), now) for alert in document]

    def _event(self, alert: dict[str, Any], now: datetime) -> Event | Unusable:
        labels = map_of(alert.get("labels"))
        if not labels:
            return Unusable("An alert has no labels. Give it at least an alertname.")
        identity = {name: text for name, text in labels.items() if name not in self.ignore_labels}
        event = labelled_event(self, alert, labels, FIRING, label_fingerprint(identity))
        # There is no status: an alert has resolved when its end is not in the future.
        if event.ends_at is not None and event.ends_at <= now:
            event.status = RESOLVED
        return event


class PrometheusSourceSchema(WatchedSourceSchema):
    model = PrometheusSource
    kind = Choice(["prometheus"], required=True)
    ignore_labels = fields.List(
        Text(256),
        load_default=lambda: list(PrometheusSource.ignore_labels),
        validate=validate.Length(max=50),
        metadata=doc("Labels that differ between replicas, and so are left out of the key."),
    )
