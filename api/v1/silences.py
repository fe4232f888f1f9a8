from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import PageQuerySchema, actions_field, page_of, resource_blueprint
from app.access.roles import Permission
from app.alerts import silences as service
from app.alerts.silences import SilenceView
from app.base.fields import Choice, doc
from app.domain.policies.silence_request import MatcherSchema, SilenceRequest, SilenceRequestSchema
from app.store.paging import Page

blueprint = resource_blueprint("silences", "Mute matching alerts for a while.")


class SilenceSchema(Schema):
    id = fields.Integer()
    state = Choice(service.STATES)
    matchers = fields.List(fields.Nested(MatcherSchema))
    is_global = fields.Boolean(attribute="global", data_key="global")
    comment = fields.String()
    starts_at = fields.DateTime()
    expires_at = fields.DateTime()
    created_by = fields.String()
    window = fields.String(allow_none=True, metadata=doc("The window that planned it."))
    ended_by = fields.String(allow_none=True)
    swallowed = fields.Integer(metadata=doc("How many events it has silenced."))
    actions = actions_field()


class SilenceQuerySchema(PageQuerySchema):
    state = Choice(service.STATES)


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.arguments(SilenceQuerySchema, location="query")
@blueprint.response(200, page_of("Silence", fields.Nested(SilenceSchema)))
def list_silences(query: dict[str, Any]) -> Page[SilenceView]:
    """List silences."""
    return service.list_silences(runtime(), actor(), query["filters"].get("state"), query["page"])


@blueprint.route("", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 400, 413)
@blueprint.arguments(SilenceRequestSchema)
@blueprint.response(201, SilenceSchema)
def create_silence(request: SilenceRequest) -> SilenceView:
    """Start a silence, now or later."""
    return service.create_silence(runtime(), actor(), request)


@blueprint.route("/<id:silence_id>")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.response(200, SilenceSchema)
def get_silence(silence_id: int) -> SilenceView:
    """Show a silence."""
    return service.get_silence(runtime(), actor(), silence_id)


@blueprint.route("/<id:silence_id>", methods=["DELETE"])
@blueprint.needs(Permission.RESPOND, 404, 409)
@blueprint.response(200, SilenceSchema)
def end_silence(silence_id: int) -> SilenceView:
    """End a silence now. It stays on record, and alerts that still fire are notified."""
    return service.end_silence(runtime(), actor(), silence_id)
