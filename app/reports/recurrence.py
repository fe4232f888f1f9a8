"""How often an alert's condition fired before, and what people noted then."""

from datetime import datetime, timedelta
from typing import TypedDict

from sqlalchemy import func, select

from app.access.roles import Actor, Permission
from app.alerts.service import find_alert
from app.store.notes import NoteView, present_note
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts
from app.store.tables.notes import alert_notes

EPISODES_SHOWN = 5
NOTES_SHOWN = 20
WEEK = timedelta(days=7)


class Episode(TypedDict):
    id: int
    severity: str
    started_at: datetime
    resolved_at: datetime
    ending: str
    acknowledged_by: str | None


class Recurrence(TypedDict):
    count: int
    count_in_week_before: int
    first_fired_at: datetime | None
    # The latest few of each, newest first.
    episodes: list[Episode]
    notes: list[NoteView]
    note_count: int


@transactional
def read_recurrence(work: UnitOfWork, actor: Actor, alert_id: int) -> Recurrence:
    """The same condition is the same dedup key."""
    actor.require(Permission.VIEW)
    alert = find_alert(work, alert_id)
    earlier = (alerts.c.key == alert.key, alerts.c.id < alert_id, alerts.c.resolved_at.is_not(None))
    in_week_before = alerts.c.fired_at >= alert.fired_at - WEEK
    episodes = work.execute(
        select(
            *alerts.c["id", "severity", "started_at", "resolved_at", "ending", "acknowledged_by"],
            func.count().over().label("total"),
            func.count().filter(in_week_before).over().label("in_week_before"),
            func.min(alerts.c.fired_at).over().label("first_fired_at"),
        )
        .where(*earlier)
        .order_by(alerts.c.id.desc())
        .limit(EPISODES_SHOWN)
    ).all()
    notes = work.execute(
        select(alert_notes, func.count().over().label("total"))
        .where(alert_notes.c.key == alert.key, alert_notes.c.alert_id < alert_id)
        .order_by(alert_notes.c.id.desc())
        .limit(NOTES_SHOWN)
    ).all()
    return {
        "count": episodes[0].total if episodes else 0,
        "count_in_week_before": episodes[0].in_week_before if episodes else 0,
        "first_fired_at": episodes[0].first_fired_at if episodes else None,
        "episodes": [
            {
                "id": row.id,
                "severity": row.severity,
                "started_at": row.started_at,
                "resolved_at": row.resolved_at,
                "ending": row.ending,
                "acknowledged_by": row.acknowledged_by,
            }
            for row in episodes
        ],
        "notes": [present_note(row) for row in notes],
        "note_count": notes[0].total if notes else 0,
    }
