from api.context import actor, runtime
from api.v1.common import optional_time, resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from api.v1.jobs import JobSchema
from app.access.roles import Permission
from app.jobs.schedules import schedules
from app.jobs.service import JobView

blueprint = resource_blueprint("schedules", "Jobs that start at set times.")
ConfigurationRoutes(blueprint, schedules, details={"next_run_at": optional_time()})


@blueprint.route("/<name:name>/run", methods=["POST"])
@blueprint.needs(Permission.EXECUTE, 404)
@blueprint.response(201, JobSchema)
def run_schedule(name: str) -> JobView:
    """Start a schedule's job now."""
    return schedules.run_now(runtime(), actor(), name)
