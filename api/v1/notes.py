from typing import Any

from marshmallow import Schema, fields

from api.blueprint import Blueprint
from api.context import actor, runtime
from api.v1.common import PageQuerySchema, optional_time, page_of
from app.access.roles import Permission
from app.alerts import notes
from app.base.fields import Choice, Text, doc
from app.domain.alerts.model import Ending
from app.reports.recurrence import EPISODES_SHOWN, NOTES_SHOWN, Recurrence, read_recurrence
from app.store.notes import NoteKind, NoteView
from app.store.paging import Page

blueprint = Blueprint(
    "notes",
    __name__,
    url_prefix="/api/v1/alerts",
    description="What people wrote on an alert, and on the earlier alerts of its condition.",
)


class NewNoteSchema(Schema):
    text = Text(notes.LONGEST_NOTE, required=True)


class AlertNoteSchema(NewNoteSchema):
    id = fields.Integer()
    alert_id = fields.Integer()
    kind = Choice(NoteKind, metadata=doc("`note`, or the action that it came with."))
    author = fields.String()
    created_at = fields.DateTime()


class EpisodeSchema(Schema):
    id = fields.Integer()
    severity = fields.String()
    started_at = fields.DateTime()
    resolved_at = fields.DateTime()
    ending = Choice(Ending)
    acknowledged_by = fields.String(allow_none=True)


class RecurrenceSchema(Schema):
    count = fields.Integer(metadata=doc("Earlier alerts with the same key that are still kept."))
    count_in_week_before = fields.Integer()
    first_fired_at = optional_time()
    episodes = fields.List(
        fields.Nested(EpisodeSchema), metadata=doc(f"The latest {EPISODES_SHOWN} of them.")
    )
    notes = fields.List(
        fields.Nested(AlertNoteSchema), metadata=doc(f"The latest {NOTES_SHOWN} notes on them.")
    )
    note_count = fields.Integer()


@blueprint.route("/<id:alert_id>/notes", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 400, 404, 409, 413)
@blueprint.arguments(NewNoteSchema)
@blueprint.response(201, AlertNoteSchema)
def add_note(body: dict[str, str], alert_id: int) -> NoteView:
    """Add a note to an alert's timeline, even after it has resolved."""
    return notes.add_note(runtime(), actor(), alert_id, body["text"])


@blueprint.route("/<id:alert_id>/notes")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.arguments(PageQuerySchema, location="query")
@blueprint.response(200, page_of("AlertNote", fields.Nested(AlertNoteSchema)))
def list_notes(query: dict[str, Any], alert_id: int) -> Page[NoteView]:
    """List an alert's notes, including those that came with an acknowledgement or a close."""
    return notes.list_notes(runtime(), actor(), alert_id, query["page"])


@blueprint.route("/<id:alert_id>/history")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.response(200, RecurrenceSchema)
def get_history(alert_id: int) -> Recurrence:
    """Show how often the same condition fired before, and what was noted then."""
    return read_recurrence(runtime(), actor(), alert_id)
