"""An event as Alertmanager's API and webhook show an alert."""

from datetime import datetime

import msgspec

from app.domain.events.alertmanager_labels import LABELLED_KINDS, alertmanager_labels
from app.domain.events.model import Event, dedup_key


class AlertmanagerView(msgspec.Struct, gc=False):
    labels: dict[str, str]
    annotations: dict[str, str]
    fingerprint: str
    starts_at: datetime
    # As the sender gave it. While the alert fires, it is only a forecast.
    ends_at: datetime | None
    generator_url: str


def alertmanager_view(event: Event, started_at: datetime) -> AlertmanagerView:
    """`started_at` is used if the sender gave no start."""
    annotations, fingerprint = event.annotations, event.fingerprint
    if event.kind not in LABELLED_KINDS or not fingerprint:
        # Its labels may change while it fires, or be the same as another alert's.
        fingerprint = dedup_key(event)[:16]
        if event.summary:
            annotations = {"summary": event.summary, **annotations}
    return AlertmanagerView(
        alertmanager_labels(event),
        annotations,
        fingerprint,
        event.starts_at or started_at,
        event.ends_at,
        event.url,
    )
