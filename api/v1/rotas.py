from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import PageQuerySchema, actions_field, optional_time, page_of, resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from app.access.roles import Permission
from app.base.fields import doc
from app.rotas import overrides, service
from app.rotas.overrides import Moment, OverrideRequest, OverrideRequestSchema, OverrideView
from app.rotas.service import OnCallView, ShiftList
from app.store.paging import Page

blueprint = resource_blueprint("rotas", "Who is on call, and when.")


class OnCallSchema(Schema):
    people = fields.List(fields.String(), metadata=doc("Empty in a gap."))
    until = optional_time(metadata=doc("When that changes. Null if not within 400 days."))
    reason = fields.String()
    next = fields.List(fields.String(), metadata=doc("Who takes over then."))


class OnCallQuerySchema(Schema):
    at = Moment("By default, now.")


class ShiftSchema(Schema):
    rota = fields.String()
    person = fields.String(allow_none=True, metadata=doc("Null in a gap."))
    starts_at = fields.DateTime()
    ends_at = fields.DateTime()
    reason = fields.String()
    override_id = fields.Integer(allow_none=True)


class ShiftListSchema(Schema):
    items = fields.List(fields.Nested(ShiftSchema), metadata=doc("In order, cut to the period."))
    next_since = optional_time(metadata=doc("If there are more, ask again with this as since."))


class PeriodQuerySchema(Schema):
    since = Moment("By default, now.")
    until = Moment("By default, 28 days after since.")


class OverrideSchema(Schema):
    id = fields.Integer()
    rota = fields.String()
    person = fields.String()
    starts_at = fields.DateTime()
    ends_at = fields.DateTime()
    created_by = fields.String()
    comment = fields.String()
    actions = actions_field()


class OverrideQuerySchema(PageQuerySchema):
    with_ended = fields.Boolean(metadata=doc("List those that are over, too."))


ConfigurationRoutes(blueprint, service.rotas, details={"on_call": fields.Nested(OnCallSchema)})


@blueprint.route("/<name:name>/on-call")
@blueprint.needs(Permission.VIEW, 404, 409)
@blueprint.arguments(OnCallQuerySchema, location="query")
@blueprint.response(200, OnCallSchema)
def read_on_call(query: dict[str, Any], name: str) -> OnCallView:
    """Show who is on call, and until when."""
    return service.read_on_call(runtime(), actor(), name, **query)


@blueprint.route("/<name:name>/shifts")
@blueprint.needs(Permission.VIEW, 404, 409)
@blueprint.arguments(PeriodQuerySchema, location="query")
@blueprint.response(200, ShiftListSchema)
def list_shifts(query: dict[str, Any], name: str) -> ShiftList:
    """List a rota's shifts and gaps."""
    return service.list_shifts_of_rota(runtime(), actor(), name, **query)


@blueprint.route("/<name:name>/overrides")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.arguments(OverrideQuerySchema, location="query")
@blueprint.response(200, page_of("Override", fields.Nested(OverrideSchema)))
def list_overrides(query: dict[str, Any], name: str) -> Page[OverrideView]:
    """List a rota's overrides."""
    return overrides.list_overrides(runtime(), actor(), name, query["page"], **query["filters"])


@blueprint.route("/<name:name>/overrides", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 400, 404, 409, 413)
@blueprint.arguments(OverrideRequestSchema)
@blueprint.response(201, OverrideSchema)
def create_override(request: OverrideRequest, name: str) -> OverrideView:
    """Put someone on call for a time. For anyone but the caller, this needs configure."""
    return overrides.create_override(runtime(), actor(), name, request)


@blueprint.route("/<name:name>/overrides/<id:override_id>", methods=["DELETE"])
@blueprint.needs(Permission.RESPOND, 404, 409)
@blueprint.response(204)
def delete_override(name: str, override_id: int) -> None:
    """Delete an override. One that has begun ends now."""
    overrides.delete_override(runtime(), actor(), name, override_id)
