"""Alerts in Prometheus's shape, which Alertmanager and Grafana pass on."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from fnv_c import fnv1a_64

from app.domain.events.model import Event
from app.domain.events.severity import is_quiet, severity_of
from app.domain.sources.model import Source
from app.domain.sources.values import UNNAMED, first_text, host_of, map_of, text_of, time_of


def labelled_event(
    source: Source, alert: dict[str, Any], labels: dict[str, str], status: str, fingerprint: str
) -> Event:
    annotations = map_of(alert.get("annotations"))
    instance = labels.get("instance", "")
    severity = labels.get("severity", "")
    return Event(
        source=source.name,
        kind=source.kind,
        name=labels.get("alertname", UNNAMED),
        status=status,
        severity=severity_of(severity),
        rules_only=is_quiet(severity),
        host=labels.get("host") or host_of(instance),
        instance=instance,
        fingerprint=fingerprint,
        summary=first_text(annotations, "summary", "description", "message"),
        labels=labels,
        annotations=annotations,
        starts_at=time_of(alert.get("startsAt")),
        ends_at=time_of(alert.get("endsAt")),
        url=text_of(alert.get("generatorURL")),
    )


def label_fingerprint(labels: Mapping[str, str]) -> str:
    """The FNV-1a hash by which Prometheus and Alertmanager know a label set."""
    parts = map(str.encode, chain.from_iterable(sorted(labels.items())))
    # Each name and each value ends with a byte that UTF-8 never has.
    text = b"\xff".join([*parts, b""])
    return f"{fnv1a_64(text):016x}"
