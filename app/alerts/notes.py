"""Writing and listing an alert's notes."""

from sqlalchemy import func, select

from app.access import audit
from app.access.roles import Actor, Permission
from app.alerts.service import find_alert
from app.base.errors import Conflict, Invalid
from app.store.notes import NoteKind, NoteView, present_note, store_notes
from app.store.paging import Page, PageRequest, read_page
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts
from app.store.tables.notes import alert_notes

LONGEST_NOTE = 4000
MOST_NOTES = 200


@transactional
def add_note(work: UnitOfWork, actor: Actor, alert_id: int, text: str) -> NoteView:
    """A resolved alert takes notes too: the cause is often found afterwards."""
    actor.require(Permission.RESPOND)
    if not text.strip():
        raise Invalid("text", "The note is empty.")
    # The lock makes the limit exact, and keeps retention from deleting the alert meanwhile.
    work.execute(select(alerts.c.id).where(alerts.c.id == alert_id).with_for_update())
    find_alert(work, alert_id)
    written = select(func.count()).where(
        alert_notes.c.alert_id == alert_id, alert_notes.c.kind == NoteKind.NOTE
    )
    if work.execute(written).scalar_one() >= MOST_NOTES:
        raise Conflict(f"This alert already has {MOST_NOTES} notes, which is the limit.")
    text = work.runtime.redactor(work.config()).text(text.strip())
    [note] = store_notes(work, [alert_id], NoteKind.NOTE, actor.name, text)
    audit.record(work, actor, "alert.note", alert_id, note=text)
    return note


@transactional
def list_notes(work: UnitOfWork, actor: Actor, alert_id: int, page: PageRequest) -> Page[NoteView]:
    actor.require(Permission.VIEW)
    find_alert(work, alert_id)
    query = select(alert_notes).where(alert_notes.c.alert_id == alert_id)
    return read_page(work, query, page, present_note)
