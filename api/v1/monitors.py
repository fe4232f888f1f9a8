from typing import Any

from flask import request
from marshmallow import Schema, fields

from api.blueprint import json_body
from api.context import actor, runtime
from api.v1.common import (
    PageQuerySchema,
    actions_field,
    managed_fields,
    page_of,
    resource_blueprint,
)
from app.access.roles import Permission
from app.base.fields import Choice, Duration, doc
from app.domain.events.severity import RANK
from app.domain.watches.monitor import MonitorSettingsSchema, SourceState
from app.store.paging import Page
from app.watch.monitors import service
from app.watch.monitors.service import MonitorView

blueprint = resource_blueprint("monitors", "Conditions that Tocsin watches by itself.")


class MonitorSchema(Schema):
    class Meta:
        include = managed_fields()

    name = fields.String()
    description = fields.String()
    enabled = fields.Boolean()
    comparison = Choice([">=", "<="], metadata=doc("Of the value with the threshold."))
    threshold = fields.Float()
    unit = fields.String()
    duration = Duration("How long it must hold to fire, and stay clear to resolve.")
    severity = Choice(RANK)
    source_state = Choice(SourceState, allow_none=True)
    source_detail = fields.String()
    pending = fields.Integer(metadata=doc("Subjects that hold, but not yet for long enough."))
    firing = fields.Integer()
    actions = actions_field()


class MonitorChangesSchema(MonitorSettingsSchema):
    class Meta:
        exclude = ("name",)


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.arguments(PageQuerySchema, location="query")
@blueprint.response(200, page_of("Monitor", fields.Nested(MonitorSchema)))
def list_monitors(_query: dict[str, Any]) -> Page[MonitorView]:
    """List monitors. They always come as one page."""
    return service.list_monitors(runtime(), actor())


@blueprint.route("/<name:name>")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.response(200, MonitorSchema)
def get_monitor(name: str) -> MonitorView:
    """Show a monitor."""
    return service.get_monitor(runtime(), actor(), name)


@blueprint.route("/<name:name>", methods=["PATCH"])
@blueprint.doc(requestBody={"content": {"application/json": {"schema": MonitorChangesSchema}}})
@blueprint.needs(Permission.CONFIGURE, 400, 404, 413, 422)
@blueprint.response(200, MonitorSchema)
def update_monitor(name: str) -> MonitorView:
    """Change a monitor's parameters. A null puts one back to its default."""
    return service.update_monitor(runtime(), actor(), name, json_body(request))
