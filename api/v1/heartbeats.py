from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import PageQuerySchema, optional_time, page_of, resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from app.access.roles import Permission
from app.base.fields import Choice, doc
from app.domain.watches.pings import PingKind
from app.store.paging import Page
from app.watch.heartbeats import PingView, heartbeats, list_pings

blueprint = resource_blueprint("heartbeats", "URLs that must be pinged on time.")

ConfigurationRoutes(
    blueprint,
    heartbeats,
    details={
        "ping_path": fields.String(metadata=doc("Shown only with the configure permission.")),
        "last_ping_at": optional_time(),
        "late_at": fields.DateTime(),
        "running_since": optional_time(),
        "last_run_seconds": fields.Float(allow_none=True),
        "history": fields.List(fields.String(), metadata=doc("The last 60: up, or down.")),
        "firing": fields.Boolean(),
    },
)


class PingSchema(Schema):
    id = fields.Integer()
    received_at = fields.DateTime()
    kind = Choice(PingKind)
    exit_status = fields.Integer(allow_none=True)
    rid = fields.String(allow_none=True)
    run_seconds = fields.Float(allow_none=True, metadata=doc("Since the start of its run."))
    output = fields.String(metadata=doc("The end of its body, redacted."))


@blueprint.route("/<name:name>/pings")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.arguments(PageQuerySchema, location="query")
@blueprint.response(200, page_of("Ping", fields.Nested(PingSchema)))
def get_pings(query: dict[str, Any], name: str) -> Page[PingView]:
    """List a heartbeat's latest pings."""
    return list_pings(runtime(), actor(), name, query["page"])
