"""Where senders post."""

from typing import NamedTuple, cast
from wsgiref.types import WSGIEnvironment

import msgspec
from flask import Response, current_app, request
from marshmallow import Schema, fields
from werkzeug.datastructures import EnvironHeaders

from api.blueprint import Blueprint, Route, read_body
from api.context import token_in
from api.errors import treat_errors_as_server_errors
from app.base.errors import Unauthenticated
from app.base.fields import Choice, doc
from app.decide.model import Receipt
from app.domain.events.model import Outcome
from app.domain.sources.body import LARGEST_BODY
from app.domain.sources.model import Post
from app.intake.hooks import Intake

METHODS = ("POST", "PUT")
ANSWER_TYPE = "application/json"

blueprint = Blueprint("hooks", __name__, description="Where senders post alerts.")
treat_errors_as_server_errors(blueprint)


class HookRoute(NamedTuple):
    """One of this blueprint's URL rules, as a request matched it."""

    rule: str
    token_in_path: str | None

    def token(self, environ: WSGIEnvironment) -> str:
        if token := self.token_in_path or token_in(environ.get("HTTP_AUTHORIZATION", "")):
            return token
        raise Unauthenticated("Post to /hook/TOKEN, or send `Authorization: Bearer TOKEN`.")

    def post(self, environ: WSGIEnvironment, body: bytes) -> Post:
        is_from_prometheus = self.rule.endswith("/api/v2/alerts")
        return _post(environ, self.token(environ), body, is_from_prometheus)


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


@blueprint.route("/hook/<token>", methods=METHODS, strict_slashes=False)
@_described
def receive(token: str) -> Response:
    """Post alerts to a source."""
    return _receive()


@blueprint.route("/hook", methods=METHODS, strict_slashes=False)
@blueprint.doc(security=[{"hook_token": []}])
@_described
def receive_with_header() -> Response:
    """Post alerts with the source's token as a header, which keeps it out of proxies' logs."""
    return _receive()


@blueprint.route("/hook/<token>/api/v2/alerts", methods=["POST"])
@_described
def receive_from_prometheus(token: str) -> Response:
    """Where Prometheus posts, given the hook's path as its path_prefix."""
    return _receive()


@blueprint.route("/hook/api/v2/alerts", methods=["POST"])
@blueprint.doc(security=[{"hook_token": []}])
@_described
def receive_from_prometheus_with_header() -> Response:
    """Where Prometheus posts, given /hook as its path_prefix and the token as its credentials."""
    return _receive()


def check_token() -> None:
    intake().check_token(_route().token(request.environ))


def intake() -> Intake:
    return cast(Intake, current_app.extensions["tocsin.intake"])


def read_post(token: str, *, is_from_prometheus: bool) -> Post:
    return _post(request.environ, token, read_body(request, LARGEST_BODY), is_from_prometheus)


def answer_with(receipts: list[Receipt]) -> bytes:
    return msgspec.json.encode({"events": receipts}) + b"\n"


def _post(environ: WSGIEnvironment, token: str, body: bytes, is_from_prometheus: bool) -> Post:
    return Post(token, body, EnvironHeaders(environ), environ["REMOTE_ADDR"], is_from_prometheus)


def _route() -> HookRoute:
    return HookRoute(str(request.url_rule), (request.view_args or {}).get("token"))


def _receive() -> Response:
    post, receiver = _route().post(request.environ, read_body(request, LARGEST_BODY)), intake()
    answer = answer_with(receiver.receive(post))
    response = Response(answer, content_type=ANSWER_TYPE, direct_passthrough=True)
    if receiver.was_crowded():
        # A connection stays with one process. After a reconnect, the sender may reach an idle one.
        response.headers["Connection"] = "close"
    return response
