"""For scripts: one JSON object in Tocsin's own shape, or a list of them. Or any JSON, mapped."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, ClassVar

import marshmallow

from app.base.fields import Choice, JsonObject, doc
from app.domain.events.model import Event
from app.domain.sources.body import check_count
from app.domain.sources.mapping import BodyMapping, MappingSchema
from app.domain.sources.model import Source, SourceSchema, Unusable, WatchedSource
from app.domain.sources.own_shape import UNREAD_ANNOTATION, event_of
from app.domain.sources.values import UNNAMED, lower_keys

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
            return [*self.mapping.events(self, document)]
        entries = document if isinstance(document, list) else [document]
        check_count(entries)
        return [generic_event(self, lower_keys(entry)) for entry in entries]


def generic_event(source: Source, fields: JsonObject) -> Event | Unusable:
    event = event_of(source, fields, [], UNREAD_ANNOTATION)
    is_identified = event.host or event.fingerprint or event.name != UNNAMED
    return event if is_identified else _NO_EVENT


class GenericSourceSchema(SourceSchema):
    model = GenericSource
