from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import PageQuerySchema, optional_time, page_of, resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from app.access.roles import Permission
from app.base.fields import Choice, doc
from app.domain.watches.check import DOWN, UNKNOWN, UP
from app.store.paging import Page
from app.watch.checks.service import checks, list_uptime
from app.watch.checks.uptime import UptimeView

blueprint = resource_blueprint("checks", "Targets that Tocsin probes by itself.")


class TargetStateSchema(Schema):
    target = fields.String()
    result = Choice([UP, DOWN, UNKNOWN], metadata=doc("Of the latest probe."))
    detail = fields.String()
    response_ms = fields.Float(allow_none=True, metadata=doc("Null if it did not answer."))
    firing = fields.Boolean()
    observations = fields.List(fields.Dict(), metadata=doc("The last five, oldest first."))
    history = fields.List(fields.String(), metadata=doc("The last 60 results, oldest first."))
    certificate_expires_at = optional_time()


ConfigurationRoutes(blueprint, checks, {"states": fields.List(fields.Nested(TargetStateSchema))})


class UptimePeriodSchema(Schema):
    since = fields.DateTime()
    uptime_percent = fields.Float(allow_none=True, metadata=doc("Of the time that was probed."))
    up_seconds = fields.Float()
    down_seconds = fields.Float()
    unprobed_seconds = fields.Float()
    mean_response_ms = fields.Float(allow_none=True)
    slowest_response_ms = fields.Float(allow_none=True)


class UptimeSchema(Schema):
    target = fields.String()
    last_24h = fields.Nested(UptimePeriodSchema)
    last_7d = fields.Nested(UptimePeriodSchema)
    last_30d = fields.Nested(UptimePeriodSchema)
    hours = fields.List(fields.Nested(UptimePeriodSchema), metadata=doc("24, oldest first."))
    days = fields.List(fields.Nested(UptimePeriodSchema), metadata=doc("30, oldest first."))


@blueprint.route("/<name:name>/uptime")
@blueprint.needs(Permission.VIEW, 404, 409)
@blueprint.arguments(PageQuerySchema, location="query")
@blueprint.response(200, page_of("Uptime", fields.Nested(UptimeSchema)))
def get_uptime(query: dict[str, Any], name: str) -> Page[UptimeView]:
    """List the uptime and response times of a check's targets, in the check's order."""
    return list_uptime(runtime(), actor(), name, query["page"])
