"""Where senders post."""

from typing import cast

import msgspec
from flask import Response, current_app, request
from marshmallow import Schema, fields

from api.blueprint import Blueprint, Route, read_body
from api.context import bearer_token
from api.errors import treat_errors_as_server_errors
from app.base.errors import Unauthenticated
from app.base.fields import Choice, doc
from app.domain.events.model import Outcome
from app.domain.sources.body import LARGEST_BODY
from app.domain.sources.model import Post
from app.intake.hooks import Intake

blueprint = Blueprint("hooks", __name__, description="Where senders post alerts.")
treat_errors_as_server_errors(blueprint)


class ReceiptSchema(Schema):
    id = fields.Integer(
        required=True, allow_none=True, metadata=doc("Null if a log source's cap dropped it.")
    )
    outcome = Choice(Outcome, required=True)


class ReceiptsSchema(Schema):
    events = fields.List(fields.Nested(ReceiptSchema), required=True)


def _described(route: Route) -> Route:
    # Described only: marshmallow is too slow to run on this path.
    committed = {
        "description": "Every event is committed. They are listed in the body's order.",
        "content": {"application/json": {"schema": ReceiptsSchema}},
    }
    body = {
        "description": "In the shape of the source's kind.",
        "content": {"application/json": {"schema": {}, "example": {"name": "DiskFull"}}},
    }
    described = blueprint.doc(requestBody=body, responses={200: committed})(route)
    return blueprint.may_answer(400, 401, 403, 404, 413, 503)(described)


@blueprint.route("/hook/<token>", methods=["POST", "PUT"], strict_slashes=False)
@_described
def receive(token: str) -> Response:
    """Post alerts to a source."""
    return _receive(token)


@blueprint.route("/hook", methods=["POST", "PUT"], strict_slashes=False)
@blueprint.doc(security=[{"hook_token": []}])
@_described
def receive_with_header() -> Response:
    """Post alerts with the source's token as a header, which keeps it out of proxies' logs."""
    return _receive(_header_token())


@blueprint.route("/hook/<token>/api/v2/alerts", methods=["POST"])
@_described
def receive_from_prometheus(token: str) -> Response:
    """Where Prometheus posts, given the hook's path as its path_prefix."""
    return _receive(token, is_from_prometheus=True)


@blueprint.route("/hook/api/v2/alerts", methods=["POST"])
@blueprint.doc(security=[{"hook_token": []}])
@_described
def receive_from_prometheus_with_header() -> Response:
    """Where Prometheus posts, given /hook as its path_prefix and the token as its credentials."""
    return _receive(_header_token(), is_from_prometheus=True)


def check_token() -> None:
    intake().check_token((request.view_args or {}).get("token") or _header_token())


def intake() -> Intake:
    return cast(Intake, current_app.extensions["tocsin.intake"])


def read_post(token: str, *, is_from_prometheus: bool) -> Post:
    return Post(
        token=token,
        body=read_body(request, LARGEST_BODY),
        headers=request.headers,
        peer=request.environ["REMOTE_ADDR"],
        is_from_prometheus=is_from_prometheus,
    )


def _receive(token: str, *, is_from_prometheus: bool = False) -> Response:
    post, receiver = read_post(token, is_from_prometheus=is_from_prometheus), intake()
    answer = msgspec.json.encode({"events": receiver.receive(post)})
    response = Response(answer, content_type="application/json", direct_passthrough=True)
    if receiver.was_crowded():
        # A connection stays with one process. After a reconnect, the sender may reach an idle one.
        response.headers["Connection"] = "close"
    return response


def _header_token() -> str:
    if token := bearer_token():
        return token
    raise Unauthenticated("Post to /hook/TOKEN, or send `Authorization: Bearer TOKEN`.")
