"""Shows the events that a source would make of a body. Nothing is saved or sent."""

from datetime import UTC, datetime
from typing import TypedDict

from sqlalchemy import select

from app.access.roles import Actor, Permission
from app.alerts.events import EventFields, event_fields, get_raw_body
from app.base.errors import Invalid, NotFound, TooLarge, Unreadable
from app.base.fields import JsonObject
from app.domain.events.cleaning import CUT_ANNOTATION, clean
from app.domain.events.model import Event
from app.domain.events.raw import NOT_KEPT
from app.domain.sources.mapping import ERROR_ANNOTATION
from app.domain.sources.model import Source, Unusable
from app.domain.sources.own_shape import UNREAD_ANNOTATION
from app.domain.sources.reading import CHARSET_ANNOTATION, events_among, read_entries
from app.intake.sources import sources
from app.store.runtime import Runtime, UnitOfWork
from app.store.tables.events import events

MOST_SHOWN = 50
# How far back to look for the source's last kept request.
_EVENTS_SEARCHED = 1000

_NOTES = (ERROR_ANNOTATION, UNREAD_ANNOTATION, CHARSET_ANNOTATION, CUT_ANNOTATION)


class TriedEvent(EventFields):
    dropped: list[str]


class Trial(TypedDict):
    # The event whose request was tried, unless a body was given.
    event_id: int | None
    total: int
    events: list[TriedEvent]
    refused: list[str]
    # Why a body that is accepted gives no alert.
    ignored: str | None


def try_source(
    runtime: Runtime,
    actor: Actor,
    changes: JsonObject,
    *,
    name: str | None = None,
    body: str | None = None,
    event_id: int | None = None,
) -> Trial:
    """Try the source of that name with `changes` to its fields, or a new one with only those."""
    actor.require(Permission.CONFIGURE)
    source = _source(runtime, actor, name, changes)
    if body is not None and event_id is not None:
        raise Invalid("body", "Give a body or an event, not both.")
    if body is None:
        event_id = event_id or runtime.run(lambda work: _last_event_with_request(work, source.name))
        body = _kept_request(runtime, actor, event_id)
    redactor = runtime.redactor(runtime.current_config())
    try:
        document, entries = read_entries(source, body.encode(errors="replace"), datetime.now(UTC))
        ignored = None if entries else source.why_ignored(document)
    except (Unreadable, TooLarge) as refusal:
        entries, ignored = [Unusable(str(refusal))], None
    made = events_among(entries)
    reasons = [entry.reason for entry in entries if isinstance(entry, Unusable)]
    return {
        "event_id": event_id,
        "total": len(made),
        "events": [_present(event) for event, _ in clean(made[:MOST_SHOWN], redactor)],
        "refused": [redactor.text(reason) for reason in reasons[:MOST_SHOWN]],
        "ignored": ignored,
    }


def _source(runtime: Runtime, actor: Actor, name: str | None, changes: JsonObject) -> Source:
    stored = sources.editable(runtime, actor, name)[0] if name else {}
    source: Source = sources.kind.load({"name": "trial", "kind": "generic", **stored, **changes})
    sources.validate(source)
    return source


def _last_event_with_request(work: UnitOfWork, name: str) -> int:
    latest = select(events.c.id, events.c.raw_id).where(events.c.source == name)
    for row in work.execute(latest.order_by(events.c.id.desc()).limit(_EVENTS_SEARCHED)):
        if row.raw_id is not None:
            return int(row.id)
    raise Invalid("body", "No request of this source is kept. Give a body, or an event's id.")


def _kept_request(runtime: Runtime, actor: Actor, event_id: int) -> str:
    try:
        kept = get_raw_body(runtime, actor, event_id)["body"]
    except NotFound as missing:
        raise Invalid("event_id", str(missing)) from None
    if kept.encode() == NOT_KEPT:
        raise Invalid("event_id", f"The request of event {event_id} was too large to keep.")
    return kept


def _present(event: Event) -> TriedEvent:
    dropped = [event.annotations.pop(name) for name in _NOTES if name in event.annotations]
    return {**event_fields(event), "dropped": dropped}
