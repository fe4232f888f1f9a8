"""Where a heartbeat is pinged."""

import re

from flask import Response, request
from marshmallow import Schema, fields

from api.blueprint import Blueprint, Route, read_body
from api.context import caller_address, runtime
from api.errors import treat_errors_as_server_errors
from app.base.errors import Unreadable
from app.domain.watches.pings import LARGEST_PING_BODY, Ping, PingKind
from app.intake.peers import check_allowed
from app.watch.pings import record_ping

blueprint = Blueprint("pings", __name__, description="Where heartbeats are pinged.")
treat_errors_as_server_errors(blueprint)

_METHODS = ["GET", "POST"]
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RID = {
    "name": "rid",
    "in": "query",
    "description": "The job's id for this run, which pairs its start and its end.",
    "schema": {"type": "string", "format": "uuid"},
}


class HeardSchema(Schema):
    status = fields.String(required=True)


def _described(route: Route) -> Route:
    described: Route = blueprint.response(200, HeardSchema)(route)
    described = blueprint.doc(parameters=[_RID])(described)
    return blueprint.may_answer(400, 403, 404, 503)(described)


@blueprint.route("/ping/<token>", methods=_METHODS, strict_slashes=False)
@_described
def ping(token: str) -> dict[str, str]:
    """Report a success."""
    return _record(token, PingKind.SUCCESS)


@blueprint.route("/ping/<token>/fail", methods=_METHODS, strict_slashes=False)
@_described
def ping_failure(token: str) -> dict[str, str]:
    """Report a failure now, without waiting for the heartbeat to be late."""
    return _record(token, PingKind.FAILURE)


@blueprint.route("/ping/<token>/start", methods=_METHODS, strict_slashes=False)
@_described
def ping_start(token: str) -> dict[str, str]:
    """Report that a run has started. It must end within the grace."""
    return _record(token, PingKind.START)


@blueprint.route("/ping/<token>/log", methods=_METHODS, strict_slashes=False)
@_described
def ping_log(token: str) -> dict[str, str]:
    """Keep the body among the heartbeat's pings, and change nothing else."""
    return _record(token, PingKind.LOG)


@blueprint.route("/ping/<token>/<id:status>", methods=_METHODS, strict_slashes=False)
@_described
def ping_exit_status(token: str, status: int) -> dict[str, str]:
    """Report an exit status. Any but 0 is a failure."""
    return _record(token, PingKind.FAILURE if status else PingKind.SUCCESS, status)


@blueprint.after_request
def _state_body_limit(response: Response) -> Response:
    """Healthchecks' clients read this header to learn how much output to send."""
    response.headers["Ping-Body-Limit"] = str(LARGEST_PING_BODY)
    return response


def _record(token: str, kind: PingKind, exit_status: int | None = None) -> dict[str, str]:
    check_allowed(caller_address(), runtime().settings.hook_allow)
    rid = request.args.get("rid", "").lower() or None
    if rid is not None and not _UUID.fullmatch(rid):
        raise Unreadable("rid must be a UUID, as uuidgen prints it.")
    body, charset = read_body(request, LARGEST_PING_BODY), request.mimetype_params.get("charset")
    encoding = request.headers.get("Content-Encoding", "")
    record_ping(runtime(), token, Ping(kind, exit_status, rid, body, charset, encoding))
    return {"status": "heard"}
