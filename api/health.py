"""Liveness and readiness."""

from marshmallow import Schema, fields

from api.blueprint import Blueprint
from api.context import runtime
from app.store.schema_version import check_usable
from app.store.writable import prove_writable

blueprint = Blueprint("health", __name__, description="For probes. They need no token.")


class HealthSchema(Schema):
    status = fields.String(required=True)


@blueprint.route("/healthz")
@blueprint.response(200, HealthSchema)
def alive() -> dict[str, str]:
    """The process is alive."""
    return {"status": "alive"}


@blueprint.route("/readyz")
@blueprint.may_answer(503)
@blueprint.response(200, HealthSchema)
def ready() -> dict[str, str]:
    """An alert can be stored. That takes a database that can be written, but not Redis."""
    runtime().run(lambda work: check_usable(work, work.runtime.keyring))
    runtime().run(prove_writable)
    return {"status": "ready"}
