"""Alertmanager's webhook receiver."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from app.base.errors import Unreadable
from app.base.fields import Choice
from app.domain.events.model import Event
from app.domain.sources.body import check_count
from app.domain.sources.labelled import label_fingerprint, labelled_event
from app.domain.sources.model import SourceSchema, Unusable, WatchedSource
from app.domain.sources.values import map_of, object_of, status_of, text_of


@dataclass(frozen=True, kw_only=True)
class AlertmanagerSource(WatchedSource):
    kind: Annotated[str, Choice(["alertmanager"])]

    def events(self, document: Any, now: datetime) -> list[Event | Unusable]:
        alerts = object_of(document).get("alerts")
        if not isinstance(alerts, list):
            raise Unreadable(
                f'The body has no "alerts" list. A source of kind {self.kind} takes the default'
                " webhook body; use a generic source for a body of your own."
            )
        check_count(alerts)
        return [self.event(object_of(alert)) for alert in alerts]

    def event(self, alert: dict[str, Any]) -> Event | Unusable:
        labels = map_of(alert.get("labels"))
        # The sender's own fingerprint may cover labels that it left out of the body.
        fingerprint = text_of(alert.get("fingerprint"))
        if not labels and not fingerprint:
            return Unusable("An alert has neither labels nor a fingerprint. Give it an alertname.")
        # A group mixes firing and resolved members, so the group's status says nothing.
        status = status_of(alert.get("status"))
        return labelled_event(self, alert, labels, status, fingerprint or label_fingerprint(labels))


class AlertmanagerSourceSchema(SourceSchema):
    model = AlertmanagerSource
