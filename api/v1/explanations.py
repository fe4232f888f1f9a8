"""The schemas that show what rules and guardrails decided."""

from marshmallow import Schema, fields

from api.v1.deliveries import DeliverySchema
from app.base.fields import Choice, doc
from app.domain.events.model import Outcome
from app.store.delivery_status import Status


class GuardrailAnswerSchema(Schema):
    name = fields.String()
    passed = fields.Boolean()
    reason = fields.String()
    lifts_at = fields.String(metadata={"format": "date-time"})


class DecisionSchema(Schema):
    rule = fields.String()
    mode = fields.String()
    action = fields.String()
    matched = fields.Boolean()
    error = fields.String(allow_none=True, metadata=doc("Why its expression gave no answer."))
    outcome = Choice(Outcome, allow_none=True)
    reason = fields.String()
    job_id = fields.Integer(allow_none=True)
    guardrails = fields.List(fields.Nested(GuardrailAnswerSchema))


class ConditionSchema(Schema):
    expression = fields.String()
    passed = fields.Boolean()
    error = fields.String(allow_none=True)
    values = fields.Dict(metadata=doc("What it read. A missing label is null."))


class RuleExplanationSchema(DecisionSchema):
    when = fields.String()
    conditions = fields.List(fields.Nested(ConditionSchema))


class InhibitionExplanationSchema(Schema):
    inhibition = fields.String()
    held = fields.Boolean()
    reason = fields.String()
    conditions = fields.List(fields.Nested(ConditionSchema))


class ChannelExplanationSchema(Schema):
    channel = fields.String()
    sent = fields.Boolean(metadata=doc("Whether its message has been delivered."))
    status = Choice(Status, allow_none=True, metadata=doc("Null if it was not chosen."))
    reason = fields.String()
    conditions = fields.List(fields.Nested(ConditionSchema))
    delivery = fields.Nested(DeliverySchema, allow_none=True)
