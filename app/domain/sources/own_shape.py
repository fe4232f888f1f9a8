"""Events in Tocsin's own shape, as a script posts them or a mapping makes them."""

import re
from datetime import UTC, datetime
from typing import Any

from app.base.fields import JsonObject
from app.domain.events.model import Event
from app.domain.events.severity import is_quiet, severity_of
from app.domain.sources.model import Source
from app.domain.sources.tags import read_tags
from app.domain.sources.values import (
    UNNAMED,
    first_text,
    host_of,
    map_of,
    short_hash,
    status_of,
    text_of,
    time_of,
)

MAPS = ("labels", "annotations")
NAME_FIELDS = ("name", "alertname", "title")
UNREAD_ANNOTATION = "tocsin_unread"

_MOST_QUOTED = 5
# Seconds or milliseconds, from 2001 to 2286.
_UNIX_TIME = re.compile(r"([1-9][0-9]{9})(?:(\.[0-9]+)|([0-9]{3}))?")


def event_of(source: Source, fields: JsonObject, problems: list[str], annotation: str) -> Event:
    """`problems`, and those that it finds itself, go into that annotation."""
    labels = readable_tags("labels", fields.get("labels"), problems)
    annotations = readable_tags("annotations", fields.get("annotations"), problems)
    name = first_text(fields, *NAME_FIELDS) or labels.get("alertname", "")
    summary = first_text(fields, "summary", "message", "description")
    instance = first_text(fields, "instance") or labels.get("instance", "")
    fingerprint = first_text(fields, "fingerprint")
    if severity := first_text(fields, "severity") or labels.get("severity", ""):
        labels.setdefault("severity", severity)
    event = Event(
        source=source.name,
        kind=first_text(fields, "kind") or source.kind,
        # Without a name, the summary is what tells two conditions apart.
        name=name or summary or _name_from(fingerprint, instance, labels),
        status=status_of(fields.get("status")),
        severity=severity_of(severity),
        rules_only=is_quiet(severity),
        host=first_text(fields, "host") or labels.get("host") or host_of(instance),
        instance=instance,
        fingerprint=fingerprint,
        summary=summary or annotations.get("summary", ""),
        labels=labels,
        annotations=annotations,
        starts_at=_time("starts_at", first_text(fields, "starts_at", "startsat"), problems),
        ends_at=_time("ends_at", first_text(fields, "ends_at", "endsat"), problems),
        url=first_text(fields, "url"),
    )
    if problems:
        annotations[annotation] = "; ".join(problems)
    return event


def readable_tags(field: str, value: Any, problems: list[str]) -> dict[str, str]:
    """Adds to `problems` if it has to leave something out."""
    if value is None or type(value) is dict:
        return map_of(value)
    tags, unread = read_tags(value)
    if unread:
        quoted = ", ".join(text_of(entry) or '""' for entry in unread[:_MOST_QUOTED])
        more = f" and {len(unread) - _MOST_QUOTED:,} more" if unread[_MOST_QUOTED:] else ""
        problems.append(f"{field}: left out {quoted}{more}. Give each tag a name and a value")
    return tags


def counts_as_firing(status: str) -> str:
    return f"status: {status!r} counts as firing. Only 'resolved' resolves"


def _name_from(fingerprint: str, instance: str, labels: dict[str, str]) -> str:
    """The same for an alert's firing and its resolve, and different for another alert."""
    lasting = sorted(pair for pair in labels.items() if pair[0] != "severity")
    if not (fingerprint or instance or lasting):
        return UNNAMED
    return f"{UNNAMED} {short_hash(fingerprint or text_of([instance, lasting]))[:8]}"


def _time(field: str, text: str, problems: list[str]) -> datetime | None:
    if not text:
        return None
    if unix := _UNIX_TIME.fullmatch(text):
        seconds = float(unix[1] + (unix[2] or f".{unix[3] or 0}"))
        return datetime.fromtimestamp(seconds, UTC)
    moment = time_of(text)
    # Senders write these for "no time".
    if moment is None and text != "0" and not text.startswith(("0001-01-01", "1970-01-01")):
        problems.append(f"{field}: left out {text}. Give an RFC 3339 time or a Unix time")
    return moment
