"""One alert's story: each event with its reason, and the messages and jobs it caused."""

from collections import defaultdict

from sqlalchemy import select

from app.access.roles import Actor, Permission
from app.alerts.events import EVENTS, present_event
from app.alerts.service import find_alert
from app.jobs.service import present_job
from app.store.delivery_status import DELIVERIES, present_delivery, update_reasons
from app.store.paging import PageRequest, View, read_page
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.approvals import approvals
from app.store.tables.events import events
from app.store.tables.jobs import jobs
from app.store.tables.outbox import deliveries


@transactional
def alert_timeline(work: UnitOfWork, actor: Actor, alert_id: int, request: PageRequest) -> View:
    actor.require(Permission.VIEW)
    find_alert(work, alert_id)
    page = read_page(
        work,
        EVENTS.where(events.c.alert_id == alert_id),
        request,
        lambda row: {**present_event(row)},
    )
    update_reasons(work, page["items"])
    caused = defaultdict(list)
    query = DELIVERIES.where(
        deliveries.c.alert_id == alert_id,
        deliveries.c.event_id.in_([event["id"] for event in page["items"]]),
    )
    for delivery in work.execute(query.order_by(deliveries.c.id)):
        caused[delivery.event_id].append(present_delivery(delivery))
    started = _jobs_of(work, actor, alert_id)
    for event in page["items"]:
        event["deliveries"] = caused[event["id"]]
        event["jobs"] = [job for job in started if job["event_id"] == event["id"]]
    return page


def _jobs_of(work: UnitOfWork, actor: Actor, alert_id: int) -> list[View]:
    rows = work.execute(select(jobs).where(jobs.c.alert_id == alert_id).order_by(jobs.c.id)).all()
    if not rows:
        return []
    ids = [row.id for row in rows]
    gates = {one.id: one for one in work.execute(select(approvals).where(approvals.c.id.in_(ids)))}
    notices = work.execute(DELIVERIES.where(deliveries.c.job_id.in_(ids))).all()
    return [
        {
            **present_job(actor, row),
            "approval": gates[row.id]._asdict() if row.id in gates else None,
            "notices": [present_delivery(notice) for notice in notices if notice.job_id == row.id],
        }
        for row in rows
    ]
