from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import optional_time, resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from api.v1.deliveries import DeliverySchema
from app.access.roles import Permission
from app.channels.service import channels
from app.fields import doc
from app.paging import View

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
    skipped = fields.Integer(metadata=doc("Overtaken by newer news, and dropped."))


ConfigurationRoutes(blueprint, channels, details={"status": fields.Nested(ChannelStatusSchema)})


@blueprint.route("/<name:name>/test", methods=["POST"])
@blueprint.needs(Permission.CONFIGURE, 404, 409)
@blueprint.response(201, DeliverySchema)
def test_channel(name: str) -> View:
    """Queue a test message."""
    return channels.send_test(runtime(), actor(), name)


@blueprint.route("/<name:name>/replay", methods=["POST"])
@blueprint.needs(Permission.CONFIGURE, 404, 409)
@blueprint.response(200, ReplaySchema)
def replay_channel(name: str) -> View:
    """Queue the channel's abandoned messages again."""
    return channels.replay(runtime(), actor(), name)
