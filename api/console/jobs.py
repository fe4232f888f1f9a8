from flask import Blueprint, request

from api.console.context import Answer, actor, call, done, fragment, page, query_of
from api.context import runtime
from api.v1.approvals import ApprovalQuerySchema
from api.v1.jobs import JobQuerySchema, OutputQuerySchema
from app.access.roles import Permission
from app.domain.jobs.kinds import JOB_ACTIONS
from app.domain.jobs.request import PauseRequestSchema
from app.domain.jobs.states import JobState
from app.jobs import approvals, pausing, service
from app.store.paging import PageRequest

blueprint = Blueprint("jobs", __name__)

_ON_JOB = {"cancel": service.cancel_job, "rerun": service.rerun_job, "release": service.release_job}
_ON_APPROVAL = {"approve": approvals.approve, "reject": approvals.reject}


@blueprint.app_template_filter()
def command_of(schedule: dict[str, object]) -> str:
    return str(JOB_ACTIONS.load(schedule["action"]).describe())


@blueprint.app_template_global()
def current_pause() -> pausing.PauseView:
    return pausing.get_pause(runtime(), actor())


@blueprint.get("/jobs")
def jobs() -> Answer:
    query = query_of(JobQuerySchema(exclude=["limit", "count"]))
    listed = call(service.list_jobs, **query)
    return page("jobs.html", jobs=listed, filters=query["filters"], states=list(JobState))


@blueprint.get("/jobs/<id:job_id>")
def job(job_id: int) -> Answer:
    found = call(service.get_job, job_id)
    approval = found["approval_id"] and call(approvals.get_approval, job_id)
    return page(
        "job.html", job=found, approval=approval, output=call(service.read_output, job_id, 0)
    )


@blueprint.get("/jobs/<id:job_id>/output")
def more_output(job_id: int) -> Answer:
    output = call(service.read_output, job_id, query_of(OutputQuerySchema())["offset"])
    return fragment("parts/output.html", job={"id": job_id}, output=output)


@blueprint.post("/jobs/<id:job_id>/<any(cancel, rerun, release):verb>")
def act_on_job(job_id: int, verb: str) -> Answer:
    result = call(_ON_JOB[verb], job_id)
    return done(
        f"Job {result['id']} is {result['state'].replace('_', ' ')}.", f"/jobs/{result['id']}"
    )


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
    cursor = query_of(ApprovalQuerySchema(only=["cursor"]))["page"].cursor
    return page(
        "approvals.html",
        pending=call(approvals.list_approvals, {"state": "pending"}, PageRequest(20))["items"],
        latest=call(approvals.list_approvals, {}, PageRequest(15, cursor)),
    )


@blueprint.post("/approvals/<id:approval_id>/<any(approve, reject):verb>")
def decide(approval_id: int, verb: str) -> Answer:
    approval = call(_ON_APPROVAL[verb], approval_id)
    return done(f"Job {approval_id} is {approval['state']}.", f"/jobs/{approval_id}")
