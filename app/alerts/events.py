"""Reading stored events."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NotRequired, TypedDict, cast

from sqlalchemy import JSON, func, select

from app.access.roles import Actor, Permission
from app.alerts.event_search import count_all, find_some
from app.base.errors import NotFound
from app.domain.alerts.subject import subject_of
from app.domain.events.model import Event, LogLine, event_from
from app.domain.events.raw import unpack
from app.domain.policies.silence import Matcher
from app.domain.search import EVERYTHING, Search
from app.store.alert_scans import reading_by_index
from app.store.alert_search import within
from app.store.db import AnySelect, Transaction
from app.store.delivery_status import update_reasons
from app.store.paging import Page, PageRequest, equal_to, read_page
from app.store.rows import StoredDecision, StoredEventRow
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.events import events, raw_bodies

# Ids grow with time, except among transactions that ran at the same time.
_ID_DISORDER = timedelta(minutes=1)

_anchor = events.alias("anchor")
_anchors_body = select(_anchor.c.body).where(_anchor.c.id == events.c.anchor_id).scalar_subquery()

EVENTS = select(
    *(column for column in events.c if column.name != "body"),
    func.coalesce(events.c.body, _anchors_body, type_=JSON).label("body"),
)


class EventFields(TypedDict):
    """What the sender said. The views of events and of alerts both have these fields."""

    source: str
    kind: str
    name: str
    status: str
    severity: str
    host: str
    instance: str
    fingerprint: str
    subject: str
    summary: str
    labels: dict[str, str]
    annotations: dict[str, str]
    starts_at: datetime | None
    ends_at: datetime | None
    url: str
    value: float | None
    threshold: float | None
    observations: list[dict[str, str]] | None
    log: LogLine | None


class EventView(EventFields):
    id: int
    key: str
    received_at: datetime
    cause: str
    outcome: str
    reason: str
    alert_id: int | None
    anchor_id: int | None
    raw_id: str | None
    revision: int
    decisions: list[StoredDecision]


class EventPage(Page[EventView]):
    # The page is short because its time ran out. Its cursor leads to the older events.
    searched_back_to: NotRequired[datetime]


class RawBodyView(TypedDict):
    body: str


@transactional
def list_events(
    work: UnitOfWork,
    actor: Actor,
    filters: Mapping[str, Any],
    page: PageRequest,
    search: Search = EVERYTHING,
) -> EventPage:
    actor.require(Permission.VIEW)
    query = EVENTS.where(*equal_to(events, filters))
    if search:
        since, until = search.period(work.now())
        query = query.where(*within(events.c.received_at, since, until))
        if since:
            query = query.where(events.c.id >= first_event_since(work, since - _ID_DISORDER))
        if until and until < work.now():
            query = query.where(events.c.id < first_event_since(work, until + _ID_DISORDER))
    if search.match:
        found = _read_matching(work, query, search.match, page)
    else:
        found = cast(EventPage, read_page(work, query, page, present_event))
    update_reasons(work, found["items"])
    return found


def _read_matching(
    tx: Transaction, query: AnySelect, matchers: Sequence[Matcher], page: PageRequest
) -> EventPage:
    rest = query if page.cursor is None else query.where(events.c.id < page.cursor)
    with reading_by_index(tx):
        found = find_some(tx, rest, matchers, page.limit + 1)
        total = count_all(tx, query, matchers) if page.count else None
    wanted = EVENTS.where(events.c.id.in_(found.ids))
    listed = cast(EventPage, read_page(tx, wanted, PageRequest(page.limit), present_event))
    if found.stopped_at is not None:
        searched = select(events.c.received_at).where(events.c.id >= found.stopped_at)
        oldest = searched.order_by(events.c.id).limit(1)
        listed["searched_back_to"] = tx.execute(oldest).scalar_one()
        listed["next_cursor"] = str(found.stopped_at)
    if total is not None:
        listed["total"] = total
    return listed


@transactional
def get_event(work: UnitOfWork, actor: Actor, event_id: int) -> EventView:
    actor.require(Permission.VIEW)
    event = present_event(find_event(work, event_id))
    update_reasons(work, [event])
    return event


@transactional
def get_raw_body(work: UnitOfWork, actor: Actor, event_id: int) -> RawBodyView:
    actor.require(Permission.VIEW)
    event = find_event(work, event_id)
    if event.raw_id is None and event.anchor_id is not None:
        event = find_event(work, event.anchor_id)
    packed = work.execute(select(raw_bodies.c.packed).where(raw_bodies.c.id == event.raw_id))
    content = packed.scalar()
    if content is None:
        raise NotFound(f"No request body is kept for event {event_id}.")
    return {"body": unpack(content)}


def find_event(work: UnitOfWork, event_id: int) -> StoredEventRow:
    row = work.execute(EVENTS.where(events.c.id == event_id)).first()
    if row is None:
        raise NotFound(
            f"There is no event {event_id}. Old ones are deleted after the retention period."
        )
    return row


def first_event_since(tx: Transaction, start: datetime) -> int:
    """A binary search by id: ids grow with time, and `received_at` has no index."""
    low, high = 0, (tx.execute(select(func.max(events.c.id))).scalar() or 0) + 1
    while low < high:
        middle = (low + high) // 2
        next_one = select(events.c.received_at).where(events.c.id >= middle)
        received_at = tx.execute(next_one.order_by(events.c.id).limit(1)).scalar()
        if received_at is not None and received_at < start:
            low = middle + 1
        else:
            high = middle
    return low


def present_event(row: StoredEventRow) -> EventView:
    return {
        **event_fields(event_from(row.body)),
        "source": row.source,
        "id": row.id,
        "key": row.key,
        "received_at": row.received_at,
        "cause": row.cause,
        "outcome": row.outcome,
        "reason": row.reason,
        "alert_id": row.alert_id,
        "anchor_id": row.anchor_id,
        "raw_id": row.raw_id,
        "revision": row.revision,
        "decisions": row.decisions or [],
    }


def event_fields(event: Event) -> EventFields:
    return {
        "source": event.source,
        "kind": event.kind,
        "name": event.name,
        "status": event.status,
        "severity": event.severity,
        "host": event.host,
        "instance": event.instance,
        "fingerprint": event.fingerprint,
        "subject": subject_of(event),
        "summary": event.summary,
        "labels": event.labels,
        "annotations": event.annotations,
        "starts_at": event.starts_at,
        "ends_at": event.ends_at,
        "url": event.url,
        "value": event.value,
        "threshold": event.threshold,
        "observations": event.observations,
        "log": event.log,
    }
