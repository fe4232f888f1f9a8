from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import Id, PageQuerySchema, optional_time, page_of, resource_blueprint
from app.access.roles import Permission
from app.base.fields import Choice, Name, doc
from app.delivery import service
from app.domain.messages.model import DeliveryKind, DeliveryState
from app.store.delivery_status import DeliveryView, Status
from app.store.paging import Page

blueprint = resource_blueprint("deliveries", "The outbox: one row for each message and channel.")


class DeliverySchema(Schema):
    id = fields.Integer(metadata=doc("Sent as Tocsin-Event-Id."))
    channel = fields.String()
    kind = Choice(DeliveryKind)
    state = Choice(DeliveryState)
    status = Choice(Status, metadata=doc("The state as the console shows it."))
    detail = fields.String(allow_none=True, metadata=doc("Why it has that status, or how it went."))
    recipient = fields.String(metadata=doc("A person, or one of the channel's addresses."))
    is_summarised = fields.Boolean(metadata=doc("It is only counted, in a summary."))
    message_id = fields.String(allow_none=True, metadata=doc("The receiver's own id for it."))
    alert_id = fields.Integer(allow_none=True)
    event_id = fields.Integer(allow_none=True)
    job_id = fields.Integer(allow_none=True)
    note = fields.String(allow_none=True, metadata=doc("Why an escalation or a fallback sent it."))
    group_key = fields.String(allow_none=True)
    group_size = fields.Integer(allow_none=True, metadata=doc("How many rows shared its message."))
    attempts = fields.Integer()
    last_error = fields.String(allow_none=True)
    failures = fields.List(
        fields.Dict(), allow_none=True, metadata=doc("The first and last ten: at, and error.")
    )
    created_at = fields.DateTime()
    not_before = fields.DateTime(metadata=doc("The next attempt is no earlier than this."))
    last_attempt_at = optional_time()
    finished_at = optional_time()


class DeliveryQuerySchema(PageQuerySchema):
    channel = Name()
    state = Choice(DeliveryState)
    alert_id = Id()


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.arguments(DeliveryQuerySchema, location="query")
@blueprint.response(200, page_of("Delivery", fields.Nested(DeliverySchema)))
def list_deliveries(query: dict[str, Any]) -> Page[DeliveryView]:
    """List deliveries."""
    return service.list_deliveries(runtime(), actor(), **query)


@blueprint.route("/<id:delivery_id>")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.response(200, DeliverySchema)
def get_delivery(delivery_id: int) -> DeliveryView:
    """Show a delivery."""
    return service.get_delivery(runtime(), actor(), delivery_id)
