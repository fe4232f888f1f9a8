"""An alert's timeline: each event with its reason, the messages and jobs it caused, and notes."""

from sqlalchemy import case, func, select

from app.access.roles import Actor, Permission
from app.alerts.events import EVENTS, EventView, present_event
from app.alerts.service import find_alert
from app.domain.events.model import Cause, Outcome
from app.domain.runbooks.run import RUNBOOK
from app.jobs.approvals import ApprovalFields, approval_fields
from app.jobs.runbooks.views import StepView, steps_of
from app.jobs.service import JobView, present_job
from app.store.delivery_status import DELIVERIES, DeliveryView, present_delivery, update_reasons
from app.store.notes import NoteKind, NoteView, present_note
from app.store.paging import Page, PageRequest, read_page
from app.store.rows import StoredEventRow
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.events import events
from app.store.tables.jobs import approvals, jobs
from app.store.tables.notes import alert_notes
from app.store.tables.outbox import deliveries


class TimelineJob(JobView):
    approval: ApprovalFields | None
    # The messages that asked for its approval.
    notices: list[DeliveryView]
    # Empty unless it is a run.
    steps: list[StepView]


class TimelineEntry(EventView):
    deliveries: list[DeliveryView]
    jobs: list[TimelineJob]
    # Those written after this event and before the next.
    notes: list[NoteView]
    # How many like it were left out before it, when repeats are folded.
    folded: int


@transactional
def alert_timeline(
    work: UnitOfWork, actor: Actor, alert_id: int, request: PageRequest, *, fold: bool = False
) -> Page[TimelineEntry]:
    actor.require(Permission.VIEW)
    find_alert(work, alert_id)
    shown = _fold_repeats(work, alert_id) if fold else {}
    which = events.c.id.in_(shown) if fold else events.c.alert_id == alert_id
    page = read_page(work, EVENTS.where(which), request, lambda row: _entry(row, shown))
    update_reasons(work, page["items"])
    entries = {entry["id"]: entry for entry in page["items"]}
    query = DELIVERIES.where(deliveries.c.alert_id == alert_id, deliveries.c.event_id.in_(entries))
    for delivery in work.execute(query.order_by(deliveries.c.id)):
        entries[delivery.event_id]["deliveries"].append(present_delivery(delivery))
    for job in _jobs_of(work, actor, alert_id):
        if job["event_id"] in entries:
            entries[job["event_id"]]["jobs"].append(job)
    _attach_notes(work, alert_id, request, page)
    return page


def _entry(event: StoredEventRow, folded: dict[int, int]) -> TimelineEntry:
    return {
        **present_event(event),
        "deliveries": [],
        "jobs": [],
        "notes": [],
        "folded": folded.get(event.id, 0),
    }


def _fold_repeats(work: UnitOfWork, alert_id: int) -> dict[int, int]:
    """The ids of the events to show, each with how many like it are left out.

    Of the events from the sender that caused no message or job, the first and last of a kind stay.
    """
    with_message = select(deliveries.c.event_id).where(
        deliveries.c.alert_id == alert_id, deliveries.c.event_id.is_not(None)
    )
    with_job = select(jobs.c.event_id).where(
        jobs.c.alert_id == alert_id, jobs.c.event_id.is_not(None)
    )
    stands_alone = (
        (events.c.cause != Cause.RECEIVED)
        | events.c.id.in_(with_message)
        | events.c.id.in_(with_job)
    )
    is_decided = events.c.outcome != Outcome.DUPLICATE
    kinds = (
        select(func.min(events.c.id), func.max(events.c.id), func.count())
        .where(events.c.alert_id == alert_id)
        .group_by(
            case((stands_alone, events.c.id)),
            events.c.outcome,
            case((is_decided, events.c.body["status"].as_string())),
            case((is_decided, events.c.body["severity"].as_string())),
        )
    )
    shown = {}
    for first, last, count in work.execute(kinds):
        shown[first] = 0
        shown[last] = max(count - 2, 0)
    return shown


def _attach_notes(
    work: UnitOfWork, alert_id: int, request: PageRequest, page: Page[TimelineEntry]
) -> None:
    """A note that came with an action is left out, because its event's reason has it."""
    entries = page["items"]
    if not entries:
        return
    query = select(alert_notes).where(
        alert_notes.c.alert_id == alert_id, alert_notes.c.kind == NoteKind.NOTE
    )
    if request.cursor is not None:
        query = query.where(alert_notes.c.after_event_id < request.cursor)
    if page["next_cursor"]:
        query = query.where(alert_notes.c.after_event_id >= entries[-1]["id"])
    for note in work.execute(query.order_by(alert_notes.c.id)):
        # Retention may have deleted every event before the note.
        entry = next((one for one in entries if one["id"] <= note.after_event_id), entries[-1])
        entry["notes"].append(present_note(note))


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
            "steps": steps_of(work, row) if row.kind == RUNBOOK else [],
        }
        for row in rows
    ]
