"""The pages that list configuration, with each item's status."""

from flask import Blueprint, request

from api.console.context import Answer, call, done, page, pages_of
from api.console.paging import page_request
from app.alerts.service import list_alerts
from app.domain.events.model import FIRING
from app.domain.events.severity import RANK
from app.domain.sources.model import DRIFT_SOURCE
from app.jobs.service import list_jobs
from app.reports.status import read_health_summary
from app.store.paging import PageRequest
from app.watch.monitors import service as monitors

blueprint = Blueprint("inventory", __name__)


@blueprint.get("/rules")
def rules() -> Answer:
    return page("rules.html", **pages_of("rules"))


@blueprint.get("/channels")
def channels() -> Answer:
    return page("channels.html", **pages_of("channels"))


@blueprint.get("/sources")
def sources() -> Answer:
    return page("sources.html", **pages_of("sources", "netgroups"))


@blueprint.get("/routing")
def routing() -> Answer:
    return page("routing.html", **pages_of("escalations", "inhibitions"))


@blueprint.get("/checks")
def checks() -> Answer:
    return page("checks.html", **pages_of("checks", "heartbeats"))


@blueprint.get("/drift")
def drift() -> Answer:
    listed = pages_of("schedules", "workspaces", "projects")
    for schedule in listed["schedules"]["items"]:
        runs = call(list_jobs, {"schedule": schedule["name"]}, PageRequest(1))["items"]
        schedule["last_job"] = runs[0] if runs else None
    open_drift = {"source": DRIFT_SOURCE, "state": FIRING}
    drifted = call(list_alerts, open_drift, page_request("drifted", 20))
    return page("drift.html", drifted=drifted, **listed)


@blueprint.get("/monitors")
def list_monitors() -> Answer:
    listed, evaluator = (
        call(monitors.list_monitors)["items"],
        call(read_health_summary)["evaluator"],
    )
    return page("monitors.html", monitors=listed, evaluator=evaluator, severities=RANK)


@blueprint.post("/monitors/<name:name>")
def change_monitor(name: str) -> Answer:
    fields = ("threshold", "duration", "severity")
    changes = {field: request.form.get(field) or None for field in fields}
    changed = call(monitors.update_monitor, name, {**changes, "enabled": "enabled" in request.form})
    return done(" ".join([f"Saved {name}.", *changed.get("warnings", ())]))
