"""An alert that a person raises, to see where it goes and to practise acknowledging it."""

from sqlalchemy import select

from app.access import audit
from app.access.roles import Actor, Permission
from app.domain.events.model import FIRING, Event
from app.domain.events.severity import CRITICAL
from app.pipeline.service import raise_events
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts

_SOURCE, _NAME = "tocsin", "PracticeAlert"


@transactional
def raise_practice_alert(work: UnitOfWork, actor: Actor) -> int:
    """It takes the same path as any alert. Returns its id, or that of one that is still open."""
    # Rules see it too, so it needs the same permission as adding a source.
    actor.require(Permission.CONFIGURE)
    work.advisory_lock("practice alert")
    still_open = select(alerts.c.id).where(
        alerts.c.source == _SOURCE, alerts.c.name == _NAME, alerts.c.state == FIRING
    )
    if work.execute(still_open).first() is None:
        summary = f"{actor.name} raised this to try Tocsin. Nothing is wrong. Acknowledge it."
        event = Event(
            source=_SOURCE,
            kind="practice",
            name=_NAME,
            status=FIRING,
            severity=CRITICAL,
            summary=summary,
            one_shot=True,
        )
        raise_events(work, [event])
        audit.record(work, actor, "alert.practice", _NAME)
    alert_id: int = work.execute(still_open.limit(1)).scalar_one()
    return alert_id
