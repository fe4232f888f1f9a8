from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import Id, optional_time, resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from api.v1.deliveries import DeliverySchema
from app.access.roles import Permission
from app.base.fields import Text, doc
from app.delivery.channels import channels
from app.delivery.preview import MessagePreview, preview
from app.delivery.service import ReplayCounts
from app.domain.channels.webhook.custom_body import LONGEST_BODY
from app.store.delivery_status import DeliveryView

blueprint = resource_blueprint("channels", "Where messages go.")


class ChannelStatusSchema(Schema):
    pending = fields.Integer()
    failing = fields.Integer(metadata=doc("Pending messages that have failed at least once."))
    abandoned = fields.Integer()
    last_error = fields.String(allow_none=True, metadata=doc("Cleared by the next success."))
    last_error_at = optional_time()
    last_delivered_at = optional_time()


class ReplaySchema(Schema):
    replayed = fields.Integer()
    skipped = fields.Integer(metadata=doc("Dropped, because their alerts have changed since."))


class PreviewRequestSchema(Schema):
    template = Text(
        LONGEST_BODY, metadata=doc("For a webhook, its body. By default, the channel's own.")
    )
    alert_id = Id(metadata=doc("By default, an example."))


class PreviewSchema(Schema):
    title = fields.String()
    text = fields.String(metadata=doc("For a webhook, the JSON."))
    links = fields.Dict(fields.String(), fields.String())
    error = fields.String(allow_none=True, metadata=doc("Why this is the default message."))


ConfigurationRoutes(blueprint, channels, details={"status": fields.Nested(ChannelStatusSchema)})


@blueprint.route("/<name:name>/test", methods=["POST"])
@blueprint.needs(Permission.CONFIGURE, 404, 409)
@blueprint.response(201, DeliverySchema)
def test_channel(name: str) -> DeliveryView:
    """Queue a test message."""
    return channels.send_test(runtime(), actor(), name)


@blueprint.route("/<name:name>/replay", methods=["POST"])
@blueprint.needs(Permission.CONFIGURE, 404, 409)
@blueprint.response(200, ReplaySchema)
def replay_channel(name: str) -> ReplayCounts:
    """Queue the channel's abandoned messages again, and retry its failing ones at once."""
    return channels.replay(runtime(), actor(), name)


@blueprint.route("/<name:name>/preview", methods=["POST"])
@blueprint.needs(Permission.CONFIGURE, 400, 404, 413)
@blueprint.arguments(PreviewRequestSchema, required=False)
@blueprint.response(200, PreviewSchema)
def preview_channel(body: dict[str, Any], name: str) -> MessagePreview:
    """Show a message's text, without saving or sending anything."""
    return preview(runtime(), actor(), name, **body)
