from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import Id, PageQuerySchema, page_of, resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from api.v1.jobs import JobSchema, RunStepSchema
from app.access.roles import Permission
from app.base.fields import Choice, Name, doc
from app.domain.jobs.states import JobState
from app.jobs.runbooks import starting, views
from app.jobs.runbooks.service import runbooks
from app.jobs.runbooks.views import RunView
from app.store.paging import Page

blueprint = resource_blueprint("runbooks", "Steps to run for an alert, with values from it.")
runs_blueprint = resource_blueprint("runs", "Runs of runbooks. A run is also a job, with one id.")
ConfigurationRoutes(
    blueprint,
    runbooks,
    details={"rules": fields.List(fields.String(), metadata=doc("The rules that run it."))},
)


class RunSchema(JobSchema):
    runbook = fields.String()
    params = fields.Dict(fields.String(), fields.String())
    steps = fields.List(fields.Nested(RunStepSchema))


class RunRequestSchema(Schema):
    alert_id = Id(required=True)
    skip_rule = fields.Boolean(
        load_default=False, metadata=doc("Start it outside any rule's guardrails. Needs execute.")
    )


class RunQuerySchema(PageQuerySchema):
    runbook = Name()
    state = Choice(JobState)
    rule = Name()
    alert_id = Id()


@blueprint.route("/<name:name>/run", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 400, 404, 409, 413)
@blueprint.arguments(RunRequestSchema)
@blueprint.response(201, RunSchema)
def start_run(body: dict[str, Any], name: str) -> RunView:
    """Run it for an alert, through a rule that matches. With no such rule, this needs execute."""
    return starting.start_run(runtime(), actor(), name, **body)


@runs_blueprint.route("")
@runs_blueprint.needs(Permission.VIEW)
@runs_blueprint.arguments(RunQuerySchema, location="query")
@runs_blueprint.response(200, page_of("Run", fields.Nested(RunSchema)))
def list_runs(query: dict[str, Any]) -> Page[RunView]:
    """List runs."""
    return views.list_runs(runtime(), actor(), **query)


@runs_blueprint.route("/<id:run_id>")
@runs_blueprint.needs(Permission.VIEW, 404)
@runs_blueprint.response(200, RunSchema)
def get_run(run_id: int) -> RunView:
    """Show a run and its steps."""
    return views.get_run(runtime(), actor(), run_id)


@runs_blueprint.route("/<id:run_id>/cancel", methods=["POST"])
@runs_blueprint.needs(Permission.RESPOND, 404, 409)
@runs_blueprint.response(200, RunSchema)
def cancel_run(run_id: int) -> RunView:
    """Stop its current step, and skip all the others."""
    return views.cancel_run(runtime(), actor(), run_id)
