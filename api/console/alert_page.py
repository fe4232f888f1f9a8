"""One alert's page, and the actions that only this page offers."""

from flask import Blueprint, request
from marshmallow import Schema

from api.console.context import Answer, call, done, page, query_of
from api.context import runtime
from api.v1.common import Id
from api.v1.notes import NewNoteSchema
from app.alerts import notes, service
from app.alerts.silences import get_silence
from app.base.fields import Name
from app.reports.explanation import explain_event
from app.reports.paging import explain_paging
from app.reports.recurrence import read_recurrence
from app.reports.story import deciding_event, story_of
from app.reports.timeline import alert_timeline
from app.store.paging import PageRequest
from app.store.runtime import UnitOfWork

blueprint = Blueprint("alert_page", __name__)

EVENTS_ON_A_PAGE = 100


class AlertQuerySchema(Schema):
    before = Id()
    person = Name()


@blueprint.get("/alerts/<id:alert_id>")
def alert(alert_id: int) -> Answer:
    query = query_of(AlertQuerySchema())
    shown = PageRequest(EVENTS_ON_A_PAGE, query.get("before"))
    timeline = call(alert_timeline, alert_id, shown, fold=True)
    events = timeline["items"][::-1]
    deciding = deciding_event(events)
    found = call(service.get_alert, alert_id)
    # Notes are kept for longer than events, which otherwise bring them along.
    kept_notes = [] if events else call(notes.list_notes, alert_id, PageRequest(1000))["items"]
    return page(
        "alert.html",
        alert=found,
        story=story_of(events, None if "before" in query else found),
        kept_notes=kept_notes[::-1],
        earlier=timeline["next_cursor"],
        explanation=deciding and call(explain_event, deciding["id"]),
        silence=found["silence_id"] and call(get_silence, found["silence_id"]),
        recurrence=call(read_recurrence, alert_id),
        paging=call(explain_paging, alert_id, query.get("person")),
        people=sorted(runtime().run(UnitOfWork.config).roster.people),
        longest_note=notes.LONGEST_NOTE,
    )


@blueprint.post("/alerts/<id:alert_id>/notes")
def add_note(alert_id: int) -> Answer:
    # A browser sends each line break as two characters, but counts it as one.
    text = request.form.get("text", "").replace("\r\n", "\n")
    call(notes.add_note, alert_id, NewNoteSchema().load({"text": text})["text"])
    return done("Added your note.", f"/alerts/{alert_id}")


@blueprint.post("/alerts/<id:alert_id>/unacknowledge")
def unacknowledge(alert_id: int) -> Answer:
    name = call(service.unacknowledge_alert, alert_id, "")["name"]
    return done(f"{name} is no longer acknowledged. Its reminders and escalation go on.")
