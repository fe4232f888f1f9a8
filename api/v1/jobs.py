from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import (
    Id,
    PageQuerySchema,
    actions_field,
    optional_time,
    page_of,
    resource_blueprint,
)
from app.access.roles import Permission
from app.base.fields import Choice, Name, VariantField, doc
from app.domain.jobs.kinds import JOB_KINDS
from app.domain.jobs.request import JobRequestSchema
from app.domain.jobs.states import JobState, Verification
from app.domain.runbooks.run import RUNBOOK, STORED_ACTIONS, StepState
from app.jobs import service
from app.jobs.conditions import Condition
from app.jobs.service import JobView, OutputView
from app.store.paging import Page

blueprint = resource_blueprint("jobs", "Commands that a rule, a schedule or a person started.")


_KINDS = [*JOB_KINDS, RUNBOOK]


class RunStepSchema(Schema):
    name = fields.String()
    kind = fields.String()
    description = fields.String(metadata=doc("What it runs, with the parameters filled in."))
    state = Choice([*StepState, *JobState])
    reason = fields.String(allow_none=True, metadata=doc("Why it waits, or ended as it did."))
    on_failure_of = fields.String(allow_none=True)
    always = fields.Boolean()
    job_id = fields.Integer(allow_none=True, metadata=doc("That job has its output."))
    started_at = optional_time()
    finished_at = optional_time()


class RefusalSchema(Schema):
    at = fields.String(metadata={"format": "date-time"})
    condition = Choice(Condition)
    reason = fields.String()


class JobSchema(Schema):
    id = fields.Integer()
    kind = Choice(_KINDS, metadata=doc("An apply that has no plan yet runs as a tofu-plan."))
    state = Choice(JobState)
    description = fields.String(metadata=doc("What it runs, in words."))
    waiting_reason = fields.String(allow_none=True, metadata=doc("Why it has not started."))
    stop_reason = fields.String(
        allow_none=True, metadata=doc("Why it was asked to stop, while it still runs.")
    )
    action = VariantField(STORED_ACTIONS)
    key = fields.String(metadata=doc("Jobs with one key never overlap."))
    holds_key = fields.Boolean()
    started_by = fields.String()
    rule = fields.String(allow_none=True)
    schedule = fields.String(allow_none=True)
    alert_id = fields.Integer(allow_none=True)
    event_id = fields.Integer(allow_none=True)
    approval_id = fields.Integer(allow_none=True)
    plan_job_id = fields.Integer(allow_none=True)
    apply_job_id = fields.Integer(
        allow_none=True, metadata=doc("For an apply that only planned: the job that applies.")
    )
    recheck_of = fields.Integer(allow_none=True, metadata=doc("The fix that this dry run checks."))
    run_id = fields.Integer(allow_none=True, metadata=doc("The run that it is a step of."))
    step = fields.String(allow_none=True)
    refusals = fields.List(
        fields.Nested(RefusalSchema), metadata=doc("The latest reasons that it could not start.")
    )
    created_at = fields.DateTime()
    started_at = optional_time()
    finished_at = optional_time()
    worker = fields.String(allow_none=True)
    commit = fields.String(allow_none=True)
    exit_code = fields.Integer(allow_none=True)
    error = fields.String(allow_none=True, metadata=doc("Why it did not succeed."))
    result = fields.Dict(allow_none=True, metadata=doc("Counts, with resources or hosts."))
    verification = Choice(Verification, allow_none=True)
    verified_at = optional_time()
    retry_blocked_reason = fields.String(
        allow_none=True, metadata=doc("Why its rule starts no more jobs for this alert.")
    )
    actions = actions_field()


class JobQuerySchema(PageQuerySchema):
    state = Choice(JobState)
    kind = Choice(_KINDS)
    rule = Name()
    schedule = Name()
    workspace = Name()
    project = Name()
    alert_id = Id()


class OutputQuerySchema(Schema):
    offset = Id(load_default=0, metadata=doc("The previous answer's next_offset."))


class OutputSchema(Schema):
    text = fields.String()
    next_offset = fields.Integer()
    finished = fields.Boolean(metadata=doc("The job has ended, so its output is complete."))


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.arguments(JobQuerySchema, location="query")
@blueprint.response(200, page_of("Job", fields.Nested(JobSchema)))
def list_jobs(query: dict[str, Any]) -> Page[JobView]:
    """List jobs."""
    return service.list_jobs(runtime(), actor(), **query)


@blueprint.route("", methods=["POST"])
@blueprint.needs(Permission.EXECUTE, 400, 413)
@blueprint.arguments(JobRequestSchema)
@blueprint.response(201, JobSchema)
def start_job(body: dict[str, Any]) -> JobView:
    """Start a job. A tofu-apply plans first, and then waits for an approval."""
    return service.start_job(runtime(), actor(), **body)


@blueprint.route("/<id:job_id>")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.response(200, JobSchema)
def get_job(job_id: int) -> JobView:
    """Show a job."""
    return service.get_job(runtime(), actor(), job_id)


@blueprint.route("/<id:job_id>/output")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.arguments(OutputQuerySchema, location="query")
@blueprint.response(200, OutputSchema)
def read_output(query: dict[str, int], job_id: int) -> OutputView:
    """Read a job's output, even while it runs."""
    return service.read_output(runtime(), actor(), job_id, query["offset"])


@blueprint.route("/<id:job_id>/cancel", methods=["POST"])
@blueprint.needs(Permission.RESPOND, 404, 409)
@blueprint.response(200, JobSchema)
def cancel_job(job_id: int) -> JobView:
    """Cancel a job. One that is running is asked to stop."""
    return service.cancel_job(runtime(), actor(), job_id)


@blueprint.route("/<id:job_id>/rerun", methods=["POST"])
@blueprint.needs(Permission.EXECUTE, 404, 409, 422)
@blueprint.response(201, JobSchema)
def rerun_job(job_id: int) -> JobView:
    """Run an ended job again, if its rule or schedule still allows it. It may need an approval."""
    return service.rerun_job(runtime(), actor(), job_id)


@blueprint.route("/<id:job_id>/release", methods=["POST"])
@blueprint.needs(Permission.EXECUTE, 404, 409)
@blueprint.response(200, JobSchema)
def release_job(job_id: int) -> JobView:
    """Let other jobs have an interrupted job's key. First make sure its processes are dead."""
    return service.release_job(runtime(), actor(), job_id)
