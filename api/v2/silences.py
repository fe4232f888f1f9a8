from datetime import UTC
from typing import Any

from flask import Response, request
from marshmallow import EXCLUDE, Schema, fields, post_load, validate

from api.blueprint import json_body
from api.context import runtime
from api.v2.common import actor, answer, flag, label_matchers, new_blueprint
from app.access.roles import Permission
from app.alerts import alertmanager_silences as service
from app.base.fields import Text
from app.domain.events.cleaning import LONGEST_ANNOTATION, LONGEST_LABEL
from app.domain.policies.label_matchers import LabelMatcher
from app.domain.policies.silence_request import MOST_MATCHERS

blueprint = new_blueprint("silences")


class _MatcherSchema(Schema):
    name = Text(200, required=True, validate=validate.Length(min=1))
    value = Text(LONGEST_LABEL, required=True)
    is_regex = fields.Boolean(data_key="isRegex", required=True)
    is_equal = fields.Boolean(data_key="isEqual", load_default=None)

    @post_load
    def _build(self, given: dict[str, Any], **_: Any) -> LabelMatcher:
        equal, not_equal = ("=~", "!~") if given["is_regex"] else ("=", "!=")
        op = not_equal if given["is_equal"] is False else equal
        return LabelMatcher(given["name"], op, given["value"])


class _SilenceSchema(Schema):
    id = Text(load_default=None)
    matchers = fields.List(
        fields.Nested(_MatcherSchema, unknown=EXCLUDE),
        required=True,
        validate=validate.Length(1, MOST_MATCHERS),
    )
    starts_at = fields.AwareDateTime(data_key="startsAt", required=True, default_timezone=UTC)
    ends_at = fields.AwareDateTime(data_key="endsAt", required=True, default_timezone=UTC)
    created_by = Text(256, data_key="createdBy", required=True)
    comment = Text(LONGEST_ANNOTATION, required=True)
    annotations = fields.Dict(
        Text(256), Text(LONGEST_ANNOTATION), load_default=None, validate=validate.Length(max=50)
    )


@blueprint.get("/silences")
def list_silences() -> Response:
    caller = actor()
    states = [state for state in service.STATES if flag(state)]
    return answer(service.list_silences(runtime(), caller, label_matchers("filter"), states))


@blueprint.post("/silences")
def save_silence() -> Response:
    actor().require(Permission.RESPOND)
    # Clients send back a silence that they have read, with its status.
    posted = service.PostedSilence(**_SilenceSchema(unknown=EXCLUDE).load(json_body(request)))
    return answer({"silenceID": service.save_silence(runtime(), actor(), posted)})


@blueprint.get("/silence/<uuid>")
def get_silence(uuid: str) -> Response:
    return answer(service.get_silence(runtime(), actor(), uuid))


@blueprint.delete("/silence/<uuid>")
def expire_silence(uuid: str) -> Response:
    service.expire_silence(runtime(), actor(), uuid)
    return Response(content_type="application/json")
