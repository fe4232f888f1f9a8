"""What a rule in shadow mode would have done, from the decisions on record."""

from collections import Counter
from datetime import datetime, timedelta
from typing import TypedDict

from sqlalchemy import Text, cast, select

from app.access.roles import Actor, Permission
from app.alerts.events import first_event_since
from app.domain.events.model import Outcome
from app.domain.rules.model import SHADOW
from app.rules.service import rules
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.events import events

MOST_READ = 100_000
EXAMPLES = 10


class ShadowExample(TypedDict):
    event_id: int
    at: datetime
    outcome: str
    reason: str


class ShadowReport(TypedDict):
    since: datetime
    outcomes: dict[str, int]
    examples: list[ShadowExample]


@transactional
def shadow_report(work: UnitOfWork, actor: Actor, name: str, since: timedelta) -> ShadowReport:
    actor.require(Permission.VIEW)
    rules.find(work.config(), name)
    start = work.now() - since
    # Decisions are stored as they were encoded, so their text can be searched.
    its_own = cast(events.c.decisions, Text).contains(
        f'"rule":"{name}","mode":"{SHADOW}"', autoescape=True
    )
    query = select(events.c.id, events.c.received_at, events.c.decisions).where(
        events.c.id >= first_event_since(work, start), its_own
    )
    rows = work.execute(query.order_by(events.c.id.desc()).limit(MOST_READ)).all()
    decided = [(row, one) for row in rows for one in row.decisions if one["rule"] == name]
    acted = [(row, one) for row, one in decided if one["outcome"] != Outcome.RECORDED]
    examples: list[ShadowExample] = [
        {
            "event_id": row.id,
            "at": row.received_at,
            "outcome": one["outcome"],
            "reason": one["reason"],
        }
        for row, one in acted[:EXAMPLES]
    ]
    return {
        "since": rows[-1].received_at if len(rows) == MOST_READ else start,
        "outcomes": Counter(one["outcome"] for _, one in decided),
        "examples": examples,
    }
