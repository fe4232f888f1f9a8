from flask import Blueprint, redirect, request
from marshmallow import ValidationError

from api.console.context import Answer, actor, call, done, fragment, page, query_of
from api.console.forms import problems_in
from api.console.item_forms import form_of, pasted_secrets_stored, posted_form
from api.console.paging import page_request
from api.context import runtime
from api.v1.jobs import JobQuerySchema, OutputQuerySchema
from app.access.roles import Permission
from app.base.errors import Conflict, Invalid
from app.base.fields import describe_errors
from app.domain.jobs.kinds import JOB_ACTIONS
from app.domain.jobs.request import JobRequestSchema, PauseRequestSchema
from app.domain.jobs.states import JobState
from app.domain.runbooks.run import RUNBOOK
from app.jobs import approvals, pausing, service
from app.jobs.schedules import schedules
from app.store.paging import Page

blueprint = Blueprint("jobs", __name__)

_ON_APPROVAL = {"approve": approvals.approve, "reject": approvals.reject}


@blueprint.app_template_filter()
def command_of(schedule: dict[str, object]) -> str:
    return str(JOB_ACTIONS.load(schedule["action"]).describe())


@blueprint.app_template_global()
def jobs_of_event(alert_id: int, event_id: int) -> Page[service.JobView]:
    # Only the alert's id has an index.
    its_own = {"alert_id": alert_id, "event_id": event_id}
    return service.list_jobs(runtime(), actor(), its_own, page_request("jobs", 10))


@blueprint.app_template_global()
def current_pause() -> pausing.PauseView:
    return pausing.get_pause(runtime(), actor())


@blueprint.get("/jobs")
def jobs() -> Answer:
    try:
        query = query_of(JobQuerySchema(exclude=["limit", "count"]))
    except ValidationError as error:
        return _jobs_page({"items": [], "next_cursor": None}, describe_errors(error.messages)), 422
    return _jobs_page(call(service.list_jobs, **query))


@blueprint.get("/new/job")
def new_job() -> Answer:
    return page("job_form.html", form=form_of("jobs", request.args.to_dict()), problems={})


@blueprint.post("/new/job")
def start_job() -> Answer:
    actor().require(Permission.EXECUTE)
    form = posted_form("jobs")
    try:
        with pasted_secrets_stored(form, "job"):
            started = call(service.start_job, **JobRequestSchema().load(form.spec()))
    except (ValidationError, Invalid, Conflict) as error:
        return page("job_form.html", form=form, problems=problems_in(error, form)), 422
    return _show_new(started)


@blueprint.get("/jobs/<id:job_id>")
def job(job_id: int) -> Answer:
    found = call(service.get_job, job_id)
    if found["kind"] == RUNBOOK:
        return redirect(f"/runs/{job_id}")
    approval = found["approval_id"] and call(approvals.get_approval, job_id)
    return page(
        "job.html", job=found, approval=approval, output=call(service.read_output, job_id, 0)
    )


@blueprint.get("/jobs/<id:job_id>/output")
def more_output(job_id: int) -> Answer:
    output = call(service.read_output, job_id, query_of(OutputQuerySchema())["offset"])
    return fragment("parts/output.html", job={"id": job_id}, output=output)


@blueprint.post("/jobs/<id:job_id>/cancel")
def cancel(job_id: int) -> Answer:
    if call(service.cancel_job, job_id)["stop_reason"]:
        # Its page says that it is stopping, for as long as that is true.
        return redirect(f"/jobs/{job_id}", 303)
    return done(f"Cancelled job {job_id}.", f"/jobs/{job_id}")


@blueprint.post("/jobs/<id:job_id>/release")
def release(job_id: int) -> Answer:
    call(service.release_job, job_id)
    return done(f"Released the key of job {job_id}.", f"/jobs/{job_id}")


@blueprint.post("/jobs/<id:job_id>/rerun")
def rerun(job_id: int) -> Answer:
    return _show_new(call(service.rerun_job, job_id))


@blueprint.post("/schedules/<name:name>/run")
def run_schedule(name: str) -> Answer:
    return _show_new(call(schedules.run_now, name))


@blueprint.post("/workspaces/<name:name>/<any(plan, apply):verb>")
def run_tofu(name: str, verb: str) -> Answer:
    actor().require(Permission.EXECUTE)
    wanted = JobRequestSchema().load({"action": {"kind": f"tofu-{verb}", "workspace": name}})
    return _show_new(call(service.start_job, **wanted))


@blueprint.post("/jobs/pause")
def pause() -> Answer:
    actor().require(Permission.RESPOND)
    given = {name: request.form[name] for name in ("for", "reason") if name in request.form}
    wanted = PauseRequestSchema().load(
        {**given, "cancel_running": "cancel_running" in request.form}
    )
    stopping = call(pausing.pause_jobs, **wanted)["stopping"]
    return done("Paused." + "".join(f" Asked job {id} to stop." for id in stopping))


@blueprint.post("/jobs/resume")
def resume() -> Answer:
    call(pausing.resume_jobs)
    return done("Resumed. The jobs that waited start if their conditions still hold.")


@blueprint.get("/approvals")
def list_approvals() -> Answer:
    return page(
        "approvals.html",
        pending=call(approvals.list_waiting, page_request("waiting", 20)),
        closed=call(approvals.list_closed, page_request("closed", 15)),
    )


@blueprint.post("/approvals/<id:approval_id>/<any(approve, reject):verb>")
def decide(approval_id: int, verb: str) -> Answer:
    approval = call(_ON_APPROVAL[verb], approval_id)
    job = call(service.get_job, approval_id)
    run_id = approval_id if job["kind"] == RUNBOOK else job["run_id"]
    to = f"/runs/{run_id}" if run_id else f"/jobs/{approval_id}"
    return done(f"{approval['state'].capitalize()} job {approval_id}.", to)


def _jobs_page(listed: Page[service.JobView], problem: str | None = None) -> str:
    return page(
        "jobs.html", jobs=listed, filters=request.args, states=list(JobState), problem=problem
    )


def _show_new(job: service.JobView) -> Answer:
    """The message stays on the page, so it must not name a state that will change."""
    if job["kind"] == RUNBOOK:
        return done(f"Requested run {job['id']}.", f"/runs/{job['id']}")
    return done(f"Requested job {job['id']}.", f"/jobs/{job['id']}")
