"""The pages of runbooks and their runs."""

from flask import Blueprint

from api.console.context import Answer, actor, call, done, page, pages_of
from api.console.item_state import state_of
from api.console.paging import page_request
from api.context import runtime
from app.domain.jobs.states import JobState
from app.jobs import approvals, service
from app.jobs.runbooks import starting, views
from app.resources.service import ItemView
from app.store.paging import PageRequest

blueprint = Blueprint("runbooks", __name__)

_RUNS_SHOWN = 15
# In characters, for each step. The step's job has all of it.
_OUTPUT_SHOWN = 2000


@blueprint.app_template_global()
def runbooks_for(alert_id: int) -> list[starting.OfferView]:
    return starting.list_offers(runtime(), actor(), alert_id)


@blueprint.app_template_global()
def runs_for(alert_id: int) -> list[views.RunView]:
    its_own = {"alert_id": alert_id}
    return views.list_runs(runtime(), actor(), its_own, PageRequest(_RUNS_SHOWN))["items"]


@state_of("runbooks")
def _runbook(item: ItemView) -> dict[str, object]:
    its_own = {"runbook": item["name"]}
    return {"runs": call(views.list_runs, its_own, page_request("runs", _RUNS_SHOWN))}


@blueprint.get("/runbooks")
def runbooks() -> Answer:
    latest = call(views.list_runs, {}, page_request("runs", _RUNS_SHOWN))
    return page("runbooks.html", runs=latest, **pages_of("runbooks"))


@blueprint.get("/runs/<id:run_id>")
def run(run_id: int) -> Answer:
    found = call(views.get_run, run_id)
    job_ids = [step["job_id"] for step in found["steps"] if step["job_id"]]
    parts = [(found["state"], run_id), *((one["state"], one["job_id"]) for one in found["steps"])]
    waiting = [job_id for state, job_id in parts if state == JobState.AWAITING_APPROVAL and job_id]
    return page(
        "run.html",
        run=found,
        approvals=[call(approvals.get_approval, job_id) for job_id in waiting],
        outputs={id: call(service.read_end_of_output, id, _OUTPUT_SHOWN) for id in job_ids},
        listed_at="/runbooks",
    )


@blueprint.post("/runs/<id:run_id>/cancel")
def cancel(run_id: int) -> Answer:
    call(views.cancel_run, run_id)
    return done(f"Cancelled run {run_id}. No more of its steps will start.", f"/runs/{run_id}")


@blueprint.post("/alerts/<id:alert_id>/runbooks/<name:name>")
def start(alert_id: int, name: str) -> Answer:
    run_id = call(starting.start_run, name, alert_id)["id"]
    return done(f"Requested run {run_id}.", f"/runs/{run_id}")
