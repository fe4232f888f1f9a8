"""Which alerts a person saw on a page that was drawn a while ago.

An acknowledgement stops an escalation, so it must not cover news that no one has seen.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Text, and_, cast, exists, func, or_, select

from app.access.roles import Actor, Permission
from app.alerts.service import find_alert
from app.alerts.standing import Standing
from app.domain.alerts.model import ACKNOWLEDGEMENT_LASTS
from app.domain.events.model import FIRING, Cause, Event, Outcome, decode_event
from app.domain.events.severity import RANK
from app.domain.search import Search
from app.store.alert_queries import BODY
from app.store.alert_scans import reading_by_index
from app.store.alert_search import Condition, has_id_in, search_conditions
from app.store.db import NOW
from app.store.flaps import LATEST_FLAP_ID, STILL_FLAPS
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts
from app.store.tables.events import events
from app.store.tables.silences import silenced_alerts, silences

# After one of these, an alert that was held needs attention again.
_RELEASES = (Cause.UNSILENCED, Cause.UNACKNOWLEDGED, Cause.REVIEWED)


@dataclass(frozen=True)
class Drawn:
    """When a page was drawn."""

    at: datetime
    newest_event_id: int


@dataclass(frozen=True)
class Seen:
    ids: Sequence[int]
    # How many more got worse, or came into the list, after the page was drawn.
    changed: int


@dataclass(frozen=True)
class Rise:
    alert_id: int
    severity: str


@transactional
def drawn_now(work: UnitOfWork, actor: Actor) -> Drawn:
    actor.require(Permission.VIEW)
    at, newest = work.execute(select(NOW, func.max(events.c.id))).one()
    return Drawn(at, newest or 0)


@transactional
def find_seen(
    work: UnitOfWork,
    actor: Actor,
    search: Search,
    drawn: Drawn,
    ticked: Collection[int] | None = None,
    left_out: Collection[int] = (),
) -> Seen:
    """Those that the page listed, and that still need attention. Without `ticked`, all of them."""
    actor.require(Permission.RESPOND)
    search = Search(search.match, *search.period(drawn.at))
    # An alert's id is that of the event which opened it.
    scope = [alerts.c.id <= drawn.newest_event_id, ~has_id_in(left_out)]
    if ticked is not None:
        scope.append(has_id_in(ticked))
    later = _later_events(work, drawn)
    has_flapped_on = and_(
        has_id_in(later),
        alerts.c.resolved_at.is_not(None),
        alerts.c.acknowledged_at.is_(None),
        ~exists().where(events.c.alert_id == alerts.c.id, events.c.outcome == Outcome.INHIBITED),
        STILL_FLAPS,
    )
    current_ids: dict[int, int] = {}
    changed: set[int] = set()
    for is_listed in (Standing(work).needs_attention, has_flapped_on):
        query = select(alerts.c.id, func.coalesce(LATEST_FLAP_ID, alerts.c.id), _was_held(drawn))
        with reading_by_index(work):
            rows = work.execute(query.where(*search_conditions(work, search, is_listed, *scope)))
        for alert_id, current_id, was_held in rows:
            current_ids[alert_id] = current_id
            if was_held or later.get(alert_id):
                changed.add(alert_id)
    compared = {one: current_ids[one] for one in current_ids.keys() & later.keys() - changed}
    changed |= _with_unseen_news(work, search, drawn, compared)
    return Seen([now for one, now in current_ids.items() if one not in changed], len(changed))


@transactional
def find_rise(work: UnitOfWork, actor: Actor, alert_id: int, shown_severity: str) -> Rise | None:
    """The alert, or its latest flap, if that fires and is worse than a page showed."""
    actor.require(Permission.RESPOND)
    current = find_alert(work, find_alert(work, alert_id).latest_flap_id or alert_id)
    has_risen = current.state == FIRING and RANK[current.severity] > RANK[shown_severity]
    return Rise(current.id, current.severity) if has_risen else None


def _later_events(work: UnitOfWork, drawn: Drawn) -> dict[int, bool]:
    """The alerts that something has happened to since, and whether that released them."""
    query = select(events.c.alert_id, func.bool_or(events.c.cause.in_(_RELEASES))).where(
        events.c.id > drawn.newest_event_id, events.c.outcome != Outcome.DUPLICATE
    )
    rows = work.execute(query.group_by(events.c.alert_id))
    return {alert_id: is_released for alert_id, is_released in rows if alert_id is not None}


def _was_held(drawn: Drawn) -> Condition:
    in_force = select(silences.c.id).where(
        silences.c.starts_at <= drawn.at, silences.c.expires_at > drawn.at
    )
    was_silenced = exists().where(
        silenced_alerts.c.alert_id == alerts.c.id, silenced_alerts.c.silence_id.in_(in_force)
    )
    return or_(alerts.c.acknowledged_at > drawn.at - ACKNOWLEDGEMENT_LASTS, was_silenced)


def _with_unseen_news(
    work: UnitOfWork, search: Search, drawn: Drawn, current_ids: dict[int, int]
) -> set[int]:
    """Those that are now worse than the page showed, or that did not match the search then."""
    shown_body = (
        select(events.c.body)
        .where(events.c.alert_id == alerts.c.id, events.c.body.is_not(None))
        # Adding zero keeps the planner from walking back through every event by its id.
        .where(events.c.id + 0 <= drawn.newest_event_id)
        .order_by((events.c.id + 0).desc())
        .limit(1)
        .scalar_subquery()
    )
    shown = select(alerts.c.id, cast(func.coalesce(shown_body, BODY), Text))
    current = select(alerts.c.id, alerts.c.severity).where(has_id_in(current_ids.values()))
    ranks = {alert_id: RANK[severity] for alert_id, severity in work.execute(current)}

    def is_as_shown(alert_id: int, event: Event) -> bool:
        is_no_worse = ranks[current_ids[alert_id]] <= RANK[event.severity]
        return is_no_worse and all(matcher.matches(event) for matcher in search.match)

    rows = work.execute(shown.where(has_id_in(current_ids)))
    return {alert_id for alert_id, body in rows if not is_as_shown(alert_id, decode_event(body))}
