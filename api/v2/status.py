from flask import Blueprint, Response

from api import health
from api.context import runtime
from api.v2.common import actor, answer, new_blueprint, receiver_filter
from app.reports.alertmanager_status import alertmanager_status, receiver_names

blueprint = new_blueprint("status")

probes_blueprint = Blueprint("alertmanager_probes", __name__)
probes_blueprint.add_url_rule("/-/healthy", view_func=health.alive)
probes_blueprint.add_url_rule("/-/ready", view_func=health.ready)


@blueprint.get("/status")
def get_status() -> Response:
    return answer(alertmanager_status(runtime(), actor()))


@blueprint.get("/receivers")
def list_receivers() -> Response:
    names = receiver_names(runtime(), actor())
    wanted = filter(receiver_filter(), names)
    return answer([{"name": name, "labels": {"name": name}} for name in wanted])
