"""Tocsin's own event shape, for scripts: one JSON object, or a list of them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, ClassVar

import marshmallow

from app.base.fields import Choice, doc
from app.domain.events.model import Event
from app.domain.events.severity import is_quiet, severity_of
from app.domain.sources.body import check_count
from app.domain.sources.mapping import BodyMapping, MappingSchema
from app.domain.sources.model import Source, SourceSchema, Unusable, WatchedSource
from app.domain.sources.values import (
    UNNAMED,
    first_text,
    host_of,
    lower_keys,
    map_of,
    status_of,
    time_of,
)

_NO_EVENT = Unusable('An event must be a JSON object with a name, such as {"name": "DiskFull"}.')


@dataclass(frozen=True, kw_only=True)
class GenericSource(WatchedSource):
    kind: Annotated[str, Choice(["generic"])]
    mapping: Annotated[
        BodyMapping | None,
        marshmallow.fields.Nested(MappingSchema, metadata=doc("For a body in any other shape.")),
    ] = None

    repeats_notify: ClassVar[bool] = True

    def events(self, document: Any, now: datetime) -> list[Event | Unusable]:
        if self.mapping is not None:
            document = self.mapping.entries(document)
        entries = document if isinstance(document, list) else [document]
        check_count(entries)
        return [generic_event(self, lower_keys(entry)) for entry in entries]


def generic_event(source: Source, fields: dict[str, Any]) -> Event | Unusable:
    labels = map_of(fields.get("labels"))
    annotations = map_of(fields.get("annotations"))
    name = first_text(fields, "name", "alertname", "title") or labels.get("alertname", "")
    summary = first_text(fields, "summary", "message", "description")
    instance = first_text(fields, "instance") or labels.get("instance", "")
    host = first_text(fields, "host") or labels.get("host") or host_of(instance)
    fingerprint = first_text(fields, "fingerprint")
    if not (name or summary or host or fingerprint):
        return _NO_EVENT
    if severity := first_text(fields, "severity") or labels.get("severity", ""):
        labels.setdefault("severity", severity)
    return Event(
        source=source.name,
        kind=first_text(fields, "kind") or source.kind,
        # Without a name, the summary is what tells two conditions apart.
        name=name or summary or UNNAMED,
        status=status_of(fields.get("status")),
        severity=severity_of(severity),
        rules_only=is_quiet(severity),
        host=host,
        instance=instance,
        fingerprint=fingerprint,
        summary=summary or annotations.get("summary", ""),
        labels=labels,
        annotations=annotations,
        starts_at=time_of(first_text(fields, "starts_at", "startsat")),
        ends_at=time_of(first_text(fields, "ends_at", "endsat")),
        url=first_text(fields, "url"),
    )


class GenericSourceSchema(SourceSchema):
    model = GenericSource
