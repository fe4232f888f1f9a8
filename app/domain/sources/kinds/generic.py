"""For scripts: one JSON object in Tocsin's own shape, or a list of them. Or any JSON, mapped.

It also reads the ready-made senders whose bodies nobody can choose.
"""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, ClassVar

import marshmallow

from app.base.fields import Choice, JsonObject, doc
from app.domain.events.model import Event
from app.domain.events.severity import plain_word
from app.domain.sources.body import check_count
from app.domain.sources.kinds.ready_made import READY_MADE_KINDS, Confirmation, ReadyMadeSource
from app.domain.sources.mapping import BodyMapping, MappingSchema
from app.domain.sources.model import Source, SourceSchema, Unusable, WatchedSource
from app.domain.sources.own_shape import (
    NAME_FIELDS,
    UNREAD_ANNOTATION,
    counts_as_firing,
    event_of,
    readable_tags,
)
from app.domain.sources.values import UNNAMED, first_text, lower_keys

_NO_EVENT = Unusable('An event must be a JSON object with a name, such as {"name": "DiskFull"}.')
# Whoever writes one of these as the status expects the alert to end.
_WORDS_FOR_THE_END = {"ok", "up", "resolve", "recovered", "closed", "cleared", "success", "healthy"}


@dataclass(frozen=True, kw_only=True)
class GenericSource(WatchedSource):
    kind: Annotated[str, Choice(["generic"])]
    mapping: Annotated[
        BodyMapping | None,
        marshmallow.fields.Nested(MappingSchema, metadata=doc("For a body in any other shape.")),
    ] = None

    repeats_notify: ClassVar[bool] = True

    def events(self, document: Any, now: datetime) -> list[Event | Unusable]:
        if sender := self._reader_of(document):
            return sender.events(document, now)
        if self.mapping is not None:
            return [*self.mapping.events(self, document)]
        entries = document if isinstance(document, list) else [document]
        check_count(entries)
        return [generic_event(self, lower_keys(entry)) for entry in entries]

    def why_ignored(self, document: Any) -> str | None:
        reader = self._reader_of(document)
        if reader is not None:
            return reader.why_ignored(document)
        return self.mapping.why_ignored() if self.mapping else None

    def fields_to_redact(self, document: Any) -> frozenset[str]:
        sender = self._sender_of(document)
        return sender.fields_to_redact(document) if sender else self.secret_fields

    @cached_property
    def confirmations(self) -> list[Confirmation]:
        return [one for sender in self._recognised_senders for one in sender.confirmations]

    @cached_property
    def _recognised_senders(self) -> list[ReadyMadeSource]:
        sources = (ReadyMadeSource(name=self.name, kind=kind) for kind in READY_MADE_KINDS)
        return [source for source in sources if source.sender.recognised_by]

    def _sender_of(self, document: Any) -> ReadyMadeSource | None:
        # Nearly every script's body has a name, and leaves here.
        if not isinstance(document, dict) or "name" in document:
            return None
        return next((one for one in self._recognised_senders if one.recognises(document)), None)

    def _reader_of(self, document: Any) -> ReadyMadeSource | None:
        """The ready-made sender that reads this body in place of the source."""
        if (sender := self._sender_of(document)) is None:
            return None
        if self.mapping is not None:
            # The mapping is written for alerts, and none arrive until someone confirms.
            return sender if sender.is_asked_to_confirm(document) else None
        return None if first_text(lower_keys(document), *NAME_FIELDS) else sender


def generic_event(source: Source, fields: JsonObject) -> Event | Unusable:
    status = first_text(fields, "status")
    problems = [counts_as_firing(status)] if plain_word(status) in _WORDS_FOR_THE_END else []
    if "tags" in fields:
        tags = readable_tags("tags", fields["tags"], problems)
        labels = readable_tags("labels", fields.get("labels"), problems)
        fields = {**fields, "labels": tags | labels}
    event = event_of(source, fields, problems, UNREAD_ANNOTATION)
    is_identified = event.host or event.fingerprint or event.name != UNNAMED
    return event if is_identified else _NO_EVENT


class GenericSourceSchema(SourceSchema):
    model = GenericSource
