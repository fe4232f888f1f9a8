from dataclasses import asdict
from typing import Any

from marshmallow import Schema, ValidationError, fields, pre_load

from api.context import actor, runtime
from api.v1.common import PageQuerySchema, actions_field, page_of, resource_blueprint
from app.access.roles import Permission
from app.alerts import silences as service
from app.alerts.silences import SilenceView
from app.base.fields import Choice, doc
from app.domain.policies.silence_request import MatcherSchema, SilenceRequest, SilenceRequestSchema
from app.domain.search import MatchField, parse_match
from app.store.paging import Page

blueprint = resource_blueprint("silences", "Mute matching alerts for a while.")


class SilenceSchema(Schema):
    id = fields.Integer()
    uuid = fields.UUID(metadata=doc("Its id in Alertmanager's API."))
    state = Choice(service.STATES)
    matchers = fields.List(fields.Nested(MatcherSchema))
    match = fields.String(metadata=doc("The matchers, as they would be typed."))
    is_global = fields.Boolean(attribute="global", data_key="global")
    comment = fields.String()
    starts_at = fields.DateTime()
    expires_at = fields.DateTime()
    created_by = fields.String()
    on_behalf_of = fields.String(
        allow_none=True, metadata=doc("The createdBy that was sent to Alertmanager's API.")
    )
    window = fields.String(allow_none=True, metadata=doc("The window that planned it."))
    ended_by = fields.String(allow_none=True)
    cancelled = fields.Boolean(metadata=doc("It was ended before it began."))
    swallowed = fields.Integer(metadata=doc("How many events it has silenced."))
    warnings = fields.List(
        fields.String(), metadata=doc("Advice on each matcher whose value no alert can have.")
    )
    actions = actions_field()


class NewSilenceSchema(SilenceRequestSchema):
    match = MatchField()

    @pre_load
    def _read_match(self, given: Any, **_: Any) -> Any:
        if not isinstance(given, dict) or "match" not in given:
            return given
        if given.get("matchers"):
            raise ValidationError("Give match or matchers, not both.", "match")
        try:
            matchers = [asdict(matcher) for matcher in parse_match(given["match"])]
        except ValidationError as error:
            raise ValidationError(error.messages, "match") from None
        return {name: one for name, one in given.items() if name != "match"} | {
            "matchers": matchers
        }


class SilenceQuerySchema(PageQuerySchema):
    state = Choice(service.STATES)


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.arguments(SilenceQuerySchema, location="query")
@blueprint.response(200, page_of("Silence", fields.Nested(SilenceSchema)))
def list_silences(query: dict[str, Any]) -> Page[SilenceView]:
    """List silences. With state=scheduled, the soonest is first."""
    return service.list_silences(runtime(), actor(), query["filters"].get("state"), query["page"])


@blueprint.route("", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 400, 413)
@blueprint.arguments(NewSilenceSchema)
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
