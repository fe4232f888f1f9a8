"""Senders that need no code: each is a file of mappings in `senders/`, named after its kind."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any

import marshmallow
import msgspec

from app.base.errors import Unreadable
from app.base.fields import Choice, JsonObject, doc
from app.domain.events.model import Event
from app.domain.sources.mapping import BodyMapping, MappingSchema
from app.domain.sources.mapping_language import Program, for_cel
from app.domain.sources.model import Post, Source, SourceSchema, Unusable, has_signature

_FOLDER = Path(__file__).parents[1] / "senders"

READY_MADE_KINDS = sorted(file.stem for file in _FOLDER.glob("*.yaml"))


class Shape(msgspec.Struct, forbid_unknown_fields=True):
    """One sort of body that a sender posts."""

    # CEL over `body`. The first shape for which it is true is used.
    when: str
    mapping: dict[str, Any] | None = None
    # In place of a mapping, for a body that is never an alert: the reason to record.
    ignored: str | None = None
    # No resolve will follow.
    one_shot: bool = False


class Confirmation(msgspec.Struct, forbid_unknown_fields=True):
    """A link that a person must open before the sender posts any alert."""

    # The body's field that holds the link, and the name of the alert that asks for it.
    field: str
    alert: str


class Sender(msgspec.Struct, forbid_unknown_fields=True):
    # What to do about a body of no known shape.
    advice: str
    shapes: list[Shape]
    # A generic source takes a body for this sender's if it has all the fields of one of these.
    recognised_by: list[frozenset[str]] = []
    # Where it puts a signature like Tocsin's own.
    signature_header: str | None = None
    secret_fields: frozenset[str] = frozenset()
    confirmation: Confirmation | None = None


@cache
def sender_of(kind: str) -> Sender:
    return msgspec.yaml.decode((_FOLDER / f"{kind}.yaml").read_bytes(), type=Sender)


@dataclass(frozen=True, kw_only=True)
class ReadyMadeSource(Source):
    kind: Annotated[str, Choice(READY_MADE_KINDS)]
    mapping: Annotated[
        BodyMapping | None,
        marshmallow.fields.Nested(
            MappingSchema, metadata=doc("Replaces some fields of the ready-made mapping.")
        ),
    ] = None

    @property
    def sender(self) -> Sender:
        return sender_of(self.kind)

    @property
    def confirmations(self) -> list[Confirmation]:
        return [self.sender.confirmation] if self.sender.confirmation else []

    def fields_to_redact(self, document: Any) -> frozenset[str]:
        return self.sender.secret_fields

    def is_signed(self, post: Post, secrets: list[str]) -> bool:
        header = self.sender.signature_header
        has_its_own = header is not None and has_signature(post, header, secrets)
        return super().is_signed(post, secrets) or has_its_own

    def events(self, document: Any, now: datetime) -> list[Event | Unusable]:
        body = for_cel(document)
        shape, mapping = self._shape_of(body)
        events = mapping.events(self, body) if mapping else []
        for event in events:
            event.one_shot = shape.one_shot
        return [*events]

    def why_ignored(self, document: Any) -> str | None:
        shape, mapping = self._shape_of(for_cel(document))
        return mapping.why_ignored() if mapping else shape.ignored

    def recognises(self, body: JsonObject) -> bool:
        return any(fields <= body.keys() for fields in self.sender.recognised_by)

    def is_asked_to_confirm(self, body: JsonObject) -> bool:
        return any(one.field in body for one in self.confirmations)

    def _shape_of(self, body: Any) -> tuple[Shape, BodyMapping | None]:
        for shape, condition, mapping in self._shapes:
            if condition.value(body, None) is True:
                return shape, mapping
        raise Unreadable(
            f"This is not a body that a source of kind {self.kind} takes. {self.sender.advice}"
        )

    @cached_property
    def _shapes(self) -> list[tuple[Shape, Program, BodyMapping | None]]:
        return [(one, Program(one.when), self._mapping_for(one)) for one in self.sender.shapes]

    def _mapping_for(self, shape: Shape) -> BodyMapping | None:
        if shape.mapping is None:
            return None
        ready_made = BodyMapping(shape.mapping)
        # The source's own expressions are written for its alerts, and do not fit a notice.
        if self.mapping is None or shape.one_shot:
            return ready_made
        return ready_made.overridden_by(self.mapping)


class ReadyMadeSourceSchema(SourceSchema):
    model = ReadyMadeSource
