from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import Id, optional_time, page_of, resource_blueprint
from api.v1.explanations import (
    ChannelExplanationSchema,
    DecisionSchema,
    GuardrailAnswerSchema,
    InhibitionExplanationSchema,
    RuleExplanationSchema,
)
from api.v1.searching import SearchQuerySchema
from app.access.roles import Permission
from app.alerts import events as service
from app.alerts.events import EventView, RawBodyView
from app.base.fields import Choice, Name, doc
from app.domain.events.model import STATUSES, Cause, Outcome
from app.domain.events.severity import RANK
from app.reports.explanation import Explanation, explain_event

blueprint = resource_blueprint("events", "Each event, with its outcome and the reason.")


class ShapeSchema(Schema):
    """The fields that an alert takes from its event."""

    source = fields.String()
    kind = fields.String()
    name = fields.String()
    severity = Choice(RANK)
    host = fields.String()
    instance = fields.String()
    fingerprint = fields.String()
    subject = fields.String(metadata=doc("What it is about, such as db-1 /var."))
    summary = fields.String()
    labels = fields.Dict(fields.String(), fields.String())
    annotations = fields.Dict(fields.String(), fields.String())
    value = fields.Float(allow_none=True, metadata=doc("A monitor's reading."))
    threshold = fields.Float(allow_none=True)
    observations = fields.List(fields.Dict(), allow_none=True, metadata=doc("A check's answers."))
    url = fields.String(metadata=doc("The sender's own link."))


class EventSchema(ShapeSchema):
    id = fields.Integer()
    status = Choice(STATUSES)
    starts_at = optional_time()
    ends_at = optional_time()
    received_at = fields.DateTime()
    cause = Choice(Cause)
    outcome = Choice(Outcome)
    reason = fields.String()
    alert_id = fields.Integer(allow_none=True)
    revision = fields.Integer(metadata=doc("Of the configuration that decided it."))
    decisions = fields.List(
        fields.Nested(DecisionSchema), metadata=doc("Rules that matched or errored.")
    )


class EventQuerySchema(SearchQuerySchema):
    source = Name()
    outcome = Choice(Outcome)
    alert_id = Id()


class ExplanationSchema(Schema):
    event = fields.Nested(EventSchema)
    outcome = Choice(Outcome)
    reason = fields.String()
    revision = fields.Integer()
    guardrails = fields.List(
        fields.Nested(GuardrailAnswerSchema), metadata=doc("The checks made before any rule.")
    )
    rules = fields.List(fields.Nested(RuleExplanationSchema), metadata=doc("All, in order."))
    inhibitions = fields.List(fields.Nested(InhibitionExplanationSchema))
    channels = fields.List(fields.Nested(ChannelExplanationSchema))


EventPageSchema = page_of(
    "Event",
    fields.Nested(EventSchema),
    searched_back_to=fields.AwareDateTime(
        metadata=doc("Present if the search stopped there. next_cursor leads to the older events.")
    ),
)


class RawBodySchema(Schema):
    body = fields.String(metadata=doc("Redacted. A request over 256 KiB is not kept."))


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.arguments(EventQuerySchema, location="query")
@blueprint.response(200, EventPageSchema)
def list_events(query: dict[str, Any]) -> service.EventPage:
    """List events. With `match`, a page may be short and still have a next_cursor."""
    return service.list_events(runtime(), actor(), **query)


@blueprint.route("/<id:event_id>")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.response(200, EventSchema)
def get_event(event_id: int) -> EventView:
    """Show an event."""
    return service.get_event(runtime(), actor(), event_id)


@blueprint.route("/<id:event_id>/explain")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.response(200, ExplanationSchema)
def explain(event_id: int) -> Explanation:
    """Show what each guardrail, inhibition, rule and channel decided about this event, and why."""
    return explain_event(runtime(), actor(), event_id)


@blueprint.route("/<id:event_id>/raw")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.response(200, RawBodySchema)
def get_raw_body(event_id: int) -> RawBodyView:
    """Show the request that carried an event."""
    return service.get_raw_body(runtime(), actor(), event_id)
