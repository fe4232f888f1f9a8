"""The events and alerts that concern one item of configuration."""

import re

from sqlalchemy import ColumnElement, Text, and_, cast, func, or_, select

from app.access.roles import Actor, Permission
from app.alerts.events import EVENTS, EventView, present_event
from app.alerts.service import ALERTS, AlertView, present_alert
from app.domain.events.model import FIRING, Cause, Outcome
from app.domain.sources.model import CHECK_SOURCE, DRIFT_SOURCE, HEARTBEAT_SOURCE, MONITOR_SOURCE
from app.store.alert_queries import BODY
from app.store.delivery_status import update_reasons
from app.store.paging import Page, PageRequest, read_page
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts, inhibitors
from app.store.tables.events import events

# No index leads from a rule or a policy to its events, so one page looks at no more than this.
EVENTS_SEARCHED = 20_000

_SOURCES = {"check": CHECK_SOURCE, "heartbeat": HEARTBEAT_SOURCE, "monitor": MONITOR_SOURCE}


@transactional
def events_about(
    work: UnitOfWork, actor: Actor, kind: str, name: str, page: PageRequest
) -> Page[EventView]:
    """A page may be short or empty, and still have a cursor that leads further back."""
    actor.require(Permission.VIEW)
    oldest, newest = work.execute(select(func.min(events.c.id), func.max(events.c.id))).one()
    floor = (page.cursor or newest or 0) - EVENTS_SEARCHED
    query = EVENTS.where(events.c.id >= floor, _is_event_about(kind, name))
    found = read_page(work, query, page, present_event)
    update_reasons(work, found["items"])
    if found["next_cursor"] is None and oldest is not None and oldest < floor:
        found["next_cursor"] = str(floor)
    return found


@transactional
def alerts_about(
    work: UnitOfWork, actor: Actor, kind: str, name: str, page: PageRequest
) -> Page[AlertView]:
    """For a check, heartbeat or monitor, all that it raised. For the others, only firing ones."""
    actor.require(Permission.VIEW)
    config, now = work.config(), work.now()
    query = ALERTS.where(_is_alert_about(kind, name))
    return read_page(work, query, page, lambda row: present_alert(actor, row, config, now))


def _is_event_about(kind: str, name: str) -> ColumnElement[bool]:
    match kind:
        case "rule":
            return _has_text(events.c.decisions, f'"rule":"{name}"')
        case "netgroup":
            # A check's label is `netgroup`, and a sender's is `peer_netgroup`.
            return _has_text(events.c.body, f'netgroup":"{name}"')
        case "inhibition":
            by_it = _has_text(events.c.reason, f"(inhibition {name})")
            return and_(events.c.outcome == Outcome.INHIBITED, by_it)
        case "escalation":
            by_it = events.c.reason.regexp_match(f"by escalation {re.escape(name)}(;|$)")
            has_paged = _has_text(events.c.reason, f"escalation {name}, step ")
            return or_(and_(events.c.cause == Cause.ESCALATED, by_it), has_paged)
    raise ValueError(f"A {kind} has no events.")


def _is_alert_about(kind: str, name: str) -> ColumnElement[bool]:
    is_firing = alerts.c.state == FIRING
    match kind:
        case "check" | "heartbeat" | "monitor":
            return and_(alerts.c.source == _SOURCES[kind], alerts.c.name == name)
        case "workspace" | "project":
            is_its_own = BODY["labels"][kind].as_string() == name
            return and_(is_firing, alerts.c.source == DRIFT_SOURCE, is_its_own)
        case "inhibition":
            keys = select(inhibitors.c.token).where(inhibitors.c.inhibition == name)
            is_inhibited = alerts.c.inhibited_by.is_not(None)
            return and_(is_firing, is_inhibited, alerts.c.inhibition_token.in_(keys))
        case "escalation":
            has_its_timer = _has_text(alerts.c.clocks, f'"escalation {name}"')
            is_unanswered = alerts.c.acknowledged_at.is_(None)
            return and_(is_firing, is_unanswered, alerts.c.escalate_at.is_not(None), has_its_timer)
    raise ValueError(f"A {kind} has no alerts.")


def _has_text(column: ColumnElement[str], text: str) -> ColumnElement[bool]:
    """JSON is stored as it was encoded, so its text can be searched."""
    return func.strpos(cast(column, Text), text) > 0
