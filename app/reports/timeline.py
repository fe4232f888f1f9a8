"""An alert's timeline: each event with its reason, and the messages and jobs it caused."""

from sqlalchemy import select

from app.access.roles import Actor, Permission
from app.alerts.events import EVENTS, EventView, present_event
from app.alerts.service import find_alert
from app.jobs.approvals import ApprovalFields, approval_fields
from app.jobs.service import JobView, present_job
from app.store.delivery_status import DELIVERIES, DeliveryView, present_delivery, update_reasons
from app.store.paging import Page, PageRequest, read_page
from app.store.rows import StoredEventRow
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.events import events
from app.store.tables.jobs import approvals, jobs
from app.store.tables.outbox import deliveries


class TimelineJob(JobView):
    approval: ApprovalFields | None
    # The messages that asked for its approval.
    notices: list[DeliveryView]


class TimelineEntry(EventView):
    deliveries: list[DeliveryView]
    jobs: list[TimelineJob]


@transactional
def alert_timeline(
    work: UnitOfWork, actor: Actor, alert_id: int, request: PageRequest
) -> Page[TimelineEntry]:
    actor.require(Permission.VIEW)
    find_alert(work, alert_id)
    page = read_page(work, EVENTS.where(events.c.alert_id == alert_id), request, _entry)
    update_reasons(work, page["items"])
    entries = {entry["id"]: entry for entry in page["items"]}
    query = DELIVERIES.where(deliveries.c.alert_id == alert_id, deliveries.c.event_id.in_(entries))
    for delivery in work.execute(query.order_by(deliveries.c.id)):
        entries[delivery.event_id]["deliveries"].append(present_delivery(delivery))
    for job in _jobs_of(work, actor, alert_id):
        if job["event_id"] in entries:
            entries[job["event_id"]]["jobs"].append(job)
    return page


def _entry(event: StoredEventRow) -> TimelineEntry:
    return {**present_event(event), "deliveries": [], "jobs": []}


def _jobs_of(work: UnitOfWork, actor: Actor, alert_id: int) -> list[TimelineJob]:
    rows = work.execute(select(jobs).where(jobs.c.alert_id == alert_id).order_by(jobs.c.id)).all()
    if not rows:
        return []
    ids = [row.id for row in rows]
    its_approvals = work.execute(select(approvals).where(approvals.c.id.in_(ids)))
    approval_of = {approval.id: approval_fields(approval) for approval in its_approvals}
    notices = work.execute(DELIVERIES.where(deliveries.c.job_id.in_(ids))).all()
    return [
        {
            **present_job(actor, row),
            "approval": approval_of.get(row.id),
            "notices": [present_delivery(notice) for notice in notices if notice.job_id == row.id],
        }
        for row in rows
    ]
