from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import actions_field, optional_time, resource_blueprint
from app.access.roles import Permission
from app.base.fields import doc
from app.domain.jobs.request import PauseRequestSchema
from app.jobs import pausing
from app.jobs.pausing import PauseView

blueprint = resource_blueprint("pause", "Stop the jobs of rules and schedules. Alerts still page.")


class PauseSchema(Schema):
    paused = fields.Boolean()
    until = optional_time()
    paused_by = fields.String(allow_none=True)
    reason = fields.String(allow_none=True)
    stopping = fields.List(fields.Integer(), metadata=doc("Running jobs that were asked to stop."))
    actions = actions_field()


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.response(200, PauseSchema)
def get_pause() -> PauseView:
    """Show whether jobs are paused."""
    return pausing.get_pause(runtime(), actor())


@blueprint.route("", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 400, 413)
@blueprint.arguments(PauseRequestSchema)
@blueprint.response(201, PauseSchema)
def pause_jobs(body: dict[str, Any]) -> PauseView:
    """Start no job of a rule or a schedule for a while. This replaces the current pause, if any."""
    return pausing.pause_jobs(runtime(), actor(), **body)


@blueprint.route("", methods=["DELETE"])
@blueprint.needs(Permission.RESPOND)
@blueprint.response(200, PauseSchema)
def resume_jobs() -> PauseView:
    """End the pause. The jobs that waited start if their conditions still hold."""
    return pausing.resume_jobs(runtime(), actor())
