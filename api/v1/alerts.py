from typing import Any

from marshmallow import Schema, fields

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
from api.v1.jobs import JobSchema
from app.access.roles import Permission
from app.alerts import service
from app.alerts.service import AlertDetailView, AlertView
from app.base.fields import Choice, Name, Text, doc
from app.domain.alerts.model import Ending
from app.domain.events.model import STATUSES
from app.domain.events.severity import RANK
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
    supersedes = fields.Integer(
        allow_none=True, metadata=doc("The earlier alert that it replaced, which never resolved.")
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


class AlertDetailSchema(AlertSchema):
    notifications = fields.List(
        fields.Nested(DeliverySchema),
        metadata=doc("For each channel that was chosen, the message that announces it there."),
    )


class AlertQuerySchema(PageQuerySchema):
    state = Choice(STATUSES)
    source = Name()
    name = Text()
    host = Text()
    severity = Choice(RANK)


class NoteSchema(Schema):
    note = Text(load_default="")


class TimelineJobSchema(JobSchema):
    approval = fields.Nested(ApprovalSchema, allow_none=True)
    notices = fields.List(fields.Nested(DeliverySchema), metadata=doc("Of its approval."))


class TimelineEntrySchema(EventSchema):
    jobs = fields.List(fields.Nested(TimelineJobSchema))
    deliveries = fields.List(fields.Nested(DeliverySchema))


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.arguments(AlertQuerySchema, location="query")
@blueprint.response(200, page_of("Alert", fields.Nested(AlertSchema)))
def list_alerts(query: dict[str, Any]) -> Page[AlertView]:
    """List alerts."""
    return service.list_alerts(runtime(), actor(), **query)


@blueprint.route("/<id:alert_id>")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.response(200, AlertDetailSchema)
def get_alert(alert_id: int) -> AlertDetailView:
    """Show an alert."""
    return service.get_alert(runtime(), actor(), alert_id)


@blueprint.route("/<id:alert_id>/timeline")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.arguments(PageQuerySchema, location="query")
@blueprint.response(200, page_of("Timeline", fields.Nested(TimelineEntrySchema)))
def get_timeline(query: dict[str, Any], alert_id: int) -> Page[TimelineEntry]:
    """List an alert's events, each with the messages and jobs that it caused."""
    return alert_timeline(runtime(), actor(), alert_id, query["page"])


@blueprint.route("/<id:alert_id>/acknowledge", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 400, 404, 409, 413)
@blueprint.arguments(NoteSchema, required=False)
@blueprint.response(200, AlertSchema)
def acknowledge_alert(body: dict[str, str], alert_id: int) -> AlertView:
    """Stop an alert's reminders until it resolves or gets worse, for 24 hours at most."""
    return service.acknowledge_alert(runtime(), actor(), alert_id, body["note"])


@blueprint.route("/<id:alert_id>/close", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 400, 404, 409, 413)
@blueprint.arguments(NoteSchema, required=False)
@blueprint.response(200, AlertSchema)
def close_alert(body: dict[str, str], alert_id: int) -> AlertView:
    """Resolve an alert by hand. If its sender repeats it, it fires again."""
    return service.close_alert(runtime(), actor(), alert_id, body["note"])
