"""Trying a condition on recent events, while it is being written."""

import time
from typing import TypedDict

from sqlalchemy import select

from app.access.roles import Actor, Permission
from app.alerts.events import EVENTS, EventView, present_event
from app.domain.events.model import Cause, event_from
from app.domain.expressions.conditions import check_compiled, for_acting, for_routing, result_of
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.events import events

EVENTS_TRIED = 300
MATCHES_SHOWN = 8
MOST_SECONDS = 1


class ConditionTrial(TypedDict):
    tried: int
    matched: int
    events: list[EventView]
    errors: list[str]


@transactional
def try_condition(
    work: UnitOfWork, actor: Actor, when: str, *, runs_job: bool, on: str, sources: list[str]
) -> ConditionTrial:
    actor.require(Permission.CONFIGURE)
    compiled = for_acting(when) if runs_job else for_routing(when)
    check_compiled("when", compiled)
    latest = select(events.c.id).order_by(events.c.id.desc()).limit(EVENTS_TRIED).correlate(None)
    query = EVENTS.where(events.c.id.in_(latest), events.c.cause == Cause.RECEIVED)
    tried, matches, errors = 0, [], []
    deadline = time.thread_time() + MOST_SECONDS
    for row in work.execute(query.order_by(events.c.id.desc())).all():
        if time.thread_time() > deadline:
            break
        tried += 1
        event = event_from(row.body)
        if event.status != on or (sources and event.source not in sources):
            continue
        if (result := result_of(compiled, event)) is True:
            matches.append(row)
        elif result is not False:
            errors.append(result.reason)
    shown = [present_event(row) for row in matches[:MATCHES_SHOWN]]
    return {"tried": tried, "matched": len(matches), "events": shown, "errors": errors}
