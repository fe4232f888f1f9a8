"""Uptime Kuma's webhook notification, as JSON or as form data."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from app.base.fields import Choice
from app.domain.events.model import FIRING, RESOLVED, Event
from app.domain.events.severity import CRITICAL, INFO, WARNING, is_quiet, severity_of
from app.domain.sources.model import Source, SourceSchema, Unusable
from app.domain.sources.values import (
    first_text,
    host_of,
    map_of,
    object_of,
    short_hash,
    text_of,
    time_of,
)

_UP, _PENDING, _MAINTENANCE = "1", "2", "3"
_SEVERITY_OF_STATUS = {_PENDING: WARNING, _MAINTENANCE: INFO}

# A monitor keeps the fields of a type it once had, so the type says which to believe.
_TYPES_WITH_URL = {"http", "keyword", "json-query", "real-browser", "websocket-upgrade"}
_TYPES_WITHOUT_ADDRESS = {"push", "group", "manual"}
_EMPTY_URLS = {"", "http://", "https://"}


@dataclass(frozen=True, kw_only=True)
class UptimeKumaSource(Source):
    kind: Annotated[str, Choice(["uptime-kuma"])]

    repeats_state_changes = True
    # `response` is whatever the monitored service answered.
    secret_fields = frozenset({"response", "headers", "basic_auth_pass"})
    body_advice = "In Uptime Kuma, choose the request body preset application/json."

    def events(self, document: Any, now: datetime) -> list[Event | Unusable]:
        body = object_of(document)
        heartbeat, monitor = object_of(body.get("heartbeat")), object_of(body.get("monitor"))
        message = first_text(body, "msg")
        if heartbeat or monitor:
            return [self._change(heartbeat, monitor, message)]
        if message:
            return [self._notice(message)]
        return [Unusable(f"The body has no heartbeat, monitor or msg. {self.body_advice}")]

    def _change(self, heartbeat: dict[str, Any], monitor: dict[str, Any], message: str) -> Event:
        status = text_of(heartbeat.get("status"))
        name = first_text(monitor, "name", "pathName") or "Unnamed monitor"
        identity = first_text(monitor, "id") or first_text(heartbeat, "monitorID") or name
        labels = {**_tags(monitor), **map_of({"monitor_type": monitor.get("type")})}
        severity = labels.get("severity") or _SEVERITY_OF_STATUS.get(status, CRITICAL)
        address = _address(monitor)
        # A reminder reports no change, and must not look like a new outage.
        is_state_change = heartbeat.get("important") is not False
        moment = time_of(heartbeat.get("time")) if is_state_change else None
        return Event(
            source=self.name,
            kind=self.kind,
            name=name,
            status=RESOLVED if status == _UP else FIRING,
            severity=severity_of(severity),
            rules_only=is_quiet(severity),
            host=labels.get("host") or host_of(address),
            instance=address,
            fingerprint=f"monitor-{identity}",
            summary=first_text(heartbeat, "msg") or message,
            labels=labels,
            annotations=map_of({"description": monitor.get("description")}),
            starts_at=None if status == _UP else moment,
            ends_at=moment if status == _UP else None,
            is_state_change=is_state_change,
        )

    def _notice(self, message: str) -> Event:
        """The Test button, or a certificate or domain that is about to expire."""
        is_test = message.endswith(" Testing")
        return Event(
            source=self.name,
            kind=self.kind,
            name="Uptime Kuma test" if is_test else "Uptime Kuma notice",
            status=FIRING,
            severity=INFO if is_test else WARNING,
            fingerprint=short_hash(message),
            summary=message,
            one_shot=True,
            is_state_change=True,
        )


class UptimeKumaSourceSchema(SourceSchema):
    model = UptimeKumaSource


def _address(monitor: dict[str, Any]) -> str:
    kind, url = first_text(monitor, "type"), first_text(monitor, "url")
    url = "" if url in _EMPTY_URLS else url
    hostname = first_text(monitor, "hostname")
    if kind in _TYPES_WITHOUT_ADDRESS:
        return ""
    return (url or hostname) if kind in _TYPES_WITH_URL else (hostname or url)


def _tags(monitor: dict[str, Any]) -> dict[str, str]:
    listed = monitor.get("tags")
    tags = [object_of(tag) for tag in listed] if isinstance(listed, list) else []
    # An empty label counts as absent, so a tag without a value gets one.
    labels = {first_text(tag, "name"): first_text(tag, "value") or "true" for tag in tags}
    labels.pop("", None)
    return labels
