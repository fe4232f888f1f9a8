from typing import Any

from marshmallow import Schema, fields, validate

from api.context import actor, runtime
from api.v1.approvals import ApprovalSchema
from api.v1.common import (
    PageQuerySchema,
    actions_field,
    optional_time,
    page_of,
    resource_blueprint,
)
from api.v1.deliveries import DeliverySchema
from api.v1.events import EventSchema, ShapeSchema
from api.v1.jobs import JobSchema, RunStepSchema
from api.v1.notes import AlertNoteSchema
from api.v1.searching import SearchQuerySchema, take_search
from app.access.roles import Permission
from app.alerts import service
from app.alerts.acknowledging import acknowledge_matching
from app.alerts.groups import BY_NAME, GroupPage, list_groups
from app.alerts.service import AlertDetailView, AlertView
from app.base.fields import Choice, Name, Text, doc
from app.domain.alerts.model import Ending
from app.domain.events.model import STATUSES
from app.domain.events.severity import RANK
from app.domain.search import GroupingField, MatchField, MomentField
from app.reports.timeline import TimelineEntry, alert_timeline
from app.store.paging import Page

blueprint = resource_blueprint(
    "alerts", "An alert lasts from its first firing event until it resolves."
)


class AlertSchema(ShapeSchema):
    id = fields.Integer()
    state = Choice(STATUSES)
    started_at = fields.DateTime(metadata=doc("When the condition began, as the sender says."))
    fired_at = fields.DateTime(metadata=doc("When Tocsin first received it."))
    last_seen_at = fields.DateTime()
    repeats = fields.Integer(
        metadata=doc("Firing events after the first. For a log alert, all, up to 100.")
    )
    expires_at = optional_time()
    resolved_at = optional_time()
    ending = Choice(Ending, allow_none=True)
    recovery = fields.String(allow_none=True, metadata=doc("What its resolve said, if anything."))
    supersedes = fields.Integer(
        allow_none=True, metadata=doc("The earlier alert that it replaced, which never resolved.")
    )
    flapping = fields.Boolean(metadata=doc("Its condition keeps firing and resolving."))
    flap_id = fields.Integer(
        allow_none=True, metadata=doc("If it is a flap, the alert with which the flapping began.")
    )
    latest_flap_id = fields.Integer(
        allow_none=True, metadata=doc("While that goes on, the alert that your actions apply to.")
    )
    resolve_held_until = optional_time(
        metadata=doc("Between two flaps: when people get the resolve, unless it fires again.")
    )
    told = fields.List(fields.String(), metadata=doc("The channels that it was delivered to."))
    owed_at = optional_time(metadata=doc("When its suppressed actions will be decided again."))
    escalate_at = optional_time(metadata=doc("When its next reminder or step is due."))
    inhibited_by = fields.Integer(allow_none=True, metadata=doc("The alert that inhibits it."))
    acknowledged = fields.Boolean()
    acknowledged_at = optional_time()
    acknowledged_until = optional_time()
    acknowledged_by = fields.String(allow_none=True)
    acknowledged_note = fields.String(allow_none=True)
    silenced = fields.Boolean()
    silence_id = fields.Integer(allow_none=True)
    actions = actions_field()


class HoldSchema(Schema):
    active = fields.Boolean(metadata=doc("The pages are waiting now."))
    waits_for = fields.String()
    run_ids = fields.List(fields.Integer(), metadata=doc("Empty if no run could start."))
    until = fields.DateTime(metadata=doc("When it ended, or will end at the latest."))
    tried = fields.List(fields.String(), metadata=doc("Each step that has ended, and how."))
    ending = fields.String(allow_none=True, metadata=doc("Why it is over."))


class EvidenceSchema(Schema):
    runbook = fields.String()
    step = fields.String()
    state = fields.String()
    job_id = fields.Integer()
    text = fields.String(metadata=doc("The end of the step's redacted output."))
    attached_at = fields.DateTime()


class AlertDetailSchema(AlertSchema):
    hold = fields.Nested(
        HoldSchema, allow_none=True, metadata=doc("Set if a rule asked to hold its pages.")
    )
    evidence = fields.List(fields.Nested(EvidenceSchema))
    notifications = fields.List(
        fields.Nested(DeliverySchema),
        metadata=doc("For each channel that was chosen, the message that announces it there."),
    )


class AlertQuerySchema(SearchQuerySchema):
    state = Choice(STATUSES)
    source = Name()
    name = Text()
    host = Text()
    severity = Choice(RANK)


class NoteSchema(Schema):
    note = Text(load_default="")


class GroupQuerySchema(AlertQuerySchema):
    by = GroupingField()


class GroupSchema(Schema):
    labels = fields.Dict(fields.String(), fields.String(), metadata=doc("For each field of `by`."))
    match = fields.String(metadata=doc("Add it to the request's own, to select this group."))
    count = fields.Integer()
    severity = Choice(RANK, metadata=doc("The worst."))
    started_at = fields.DateTime(metadata=doc("Of its oldest alert."))
    acknowledged = fields.Integer()
    silenced = fields.Integer()
    inhibited = fields.Integer()
    shared_labels = fields.Dict(
        fields.String(),
        fields.String(),
        allow_none=True,
        metadata=doc("Those that all its alerts have. Null if there were too many to compare."),
    )
    alert_ids = fields.List(fields.Integer(), metadata=doc("Its five worst and newest alerts."))
    subjects = fields.List(fields.String(), metadata=doc("Of those alerts."))


class GroupPageSchema(Schema):
    items = fields.List(fields.Nested(GroupSchema), metadata=doc("Worst first, then newest."))
    next_cursor = fields.String(allow_none=True)
    total = fields.Integer(metadata=doc("How many groups there are."))
    alerts = fields.Integer(metadata=doc("How many alerts they have."))


class AcknowledgeMatchingSchema(NoteSchema):
    match = MatchField(
        required=True,
        validate=validate.Length(min=1, error="To acknowledge every alert, write status=firing."),
    )
    since = MomentField("First received then or later.")
    until = MomentField("First received then or earlier.")


class AcknowledgedSchema(Schema):
    acknowledged = fields.Integer(metadata=doc("Without those that already were."))


class TimelineJobSchema(JobSchema):
    approval = fields.Nested(ApprovalSchema, allow_none=True)
    notices = fields.List(fields.Nested(DeliverySchema), metadata=doc("Of its approval."))
    steps = fields.List(fields.Nested(RunStepSchema), metadata=doc("Empty unless it is a run."))


class TimelineEntrySchema(EventSchema):
    jobs = fields.List(fields.Nested(TimelineJobSchema))
    deliveries = fields.List(fields.Nested(DeliverySchema))
    notes = fields.List(fields.Nested(AlertNoteSchema), metadata=doc("Written after this event."))
    folded = fields.Integer(metadata=doc("How many earlier events like it `fold` left out."))


class TimelineQuerySchema(PageQuerySchema):
    fold = fields.Boolean(
        metadata=doc("Of the repeats that caused no message or job, keep the first and the last.")
    )


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.arguments(AlertQuerySchema, location="query")
@blueprint.response(200, page_of("Alert", fields.Nested(AlertSchema)))
def list_alerts(query: dict[str, Any]) -> Page[AlertView]:
    """List alerts."""
    return service.list_alerts(runtime(), actor(), **query)


@blueprint.route("/groups")
@blueprint.needs(Permission.VIEW)
@blueprint.arguments(GroupQuerySchema, location="query")
@blueprint.response(200, GroupPageSchema)
def list_alert_groups(query: dict[str, Any]) -> GroupPage:
    """Count alerts in groups. By default the firing ones, by name."""
    by = query["filters"].pop("by", BY_NAME)
    return list_groups(runtime(), actor(), by=by, **query)


@blueprint.route("/acknowledge", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 400, 413)
@blueprint.arguments(AcknowledgeMatchingSchema)
@blueprint.response(200, AcknowledgedSchema)
def acknowledge_alerts(body: dict[str, Any]) -> dict[str, int]:
    """Acknowledge every firing alert that matches."""
    count = acknowledge_matching(runtime(), actor(), take_search(body), body["note"])
    return {"acknowledged": count}


@blueprint.route("/<id:alert_id>")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.response(200, AlertDetailSchema)
def get_alert(alert_id: int) -> AlertDetailView:
    """Show an alert."""
    return service.get_alert(runtime(), actor(), alert_id)


@blueprint.route("/<id:alert_id>/timeline")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.arguments(TimelineQuerySchema, location="query")
@blueprint.response(200, page_of("Timeline", fields.Nested(TimelineEntrySchema)))
def get_timeline(query: dict[str, Any], alert_id: int) -> Page[TimelineEntry]:
    """List an alert's events, each with the messages and jobs that it caused."""
    return alert_timeline(runtime(), actor(), alert_id, query["page"], **query["filters"])


@blueprint.route("/<id:alert_id>/acknowledge", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 400, 404, 409, 413)
@blueprint.arguments(NoteSchema, required=False)
@blueprint.response(200, AlertSchema)
def acknowledge_alert(body: dict[str, str], alert_id: int) -> AlertView:
    """Stop an alert's reminders until it resolves or gets worse, for 24 hours at most."""
    return service.acknowledge_alert(runtime(), actor(), alert_id, body["note"])


@blueprint.route("/<id:alert_id>/unacknowledge", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 400, 404, 409, 413)
@blueprint.arguments(NoteSchema, required=False)
@blueprint.response(200, AlertSchema)
def unacknowledge_alert(body: dict[str, str], alert_id: int) -> AlertView:
    """Take back an acknowledgement. The alert's reminders and escalation start again."""
    return service.unacknowledge_alert(runtime(), actor(), alert_id, body["note"])


@blueprint.route("/<id:alert_id>/close", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 400, 404, 409, 413)
@blueprint.arguments(NoteSchema, required=False)
@blueprint.response(200, AlertSchema)
def close_alert(body: dict[str, str], alert_id: int) -> AlertView:
    """Resolve an alert by hand. If its sender repeats it, it fires again."""
    return service.close_alert(runtime(), actor(), alert_id, body["note"])
