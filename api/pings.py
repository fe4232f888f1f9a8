"""Where a heartbeat is pinged."""

from marshmallow import Schema, fields

from api.blueprint import Blueprint, Route
from api.context import caller_address, runtime
from api.errors import treat_errors_as_server_errors
from app.intake.peers import check_allowed
from app.watch.heartbeats import record_ping

blueprint = Blueprint("pings", __name__, description="Where heartbeats are pinged.")
treat_errors_as_server_errors(blueprint)

_METHODS = ["GET", "POST"]


class HeardSchema(Schema):
    status = fields.String(required=True)


def _described(route: Route) -> Route:
    described: Route = blueprint.response(200, HeardSchema)(route)
    return blueprint.may_answer(403, 404, 503)(described)


@blueprint.route("/ping/<token>", methods=_METHODS, strict_slashes=False)
@_described
def ping(token: str) -> dict[str, str]:
    """Report a success."""
    return _record(token, None)


@blueprint.route("/ping/<token>/fail", methods=_METHODS)
@_described
def ping_failure(token: str) -> dict[str, str]:
    """Report a failure now, without waiting for the heartbeat to be late."""
    return _record(token, "reported a failure")


@blueprint.route("/ping/<token>/<id:status>", methods=_METHODS)
@_described
def ping_exit_status(token: str, status: int) -> dict[str, str]:
    """Report an exit status. Any but 0 is a failure."""
    return _record(token, f"exited with status {status}" if status else None)


def _record(token: str, failure: str | None) -> dict[str, str]:
    check_allowed(caller_address(), runtime().settings.hook_allow)
    record_ping(runtime(), token, failure)
    return {"status": "heard"}
