"""The pages that list configuration, with each item's status."""

from flask import Blueprint, request
from marshmallow import ValidationError

from api.console import states
from api.console.context import Answer, actor, call, done, page, pages_of
from api.console.form_controls import Duration, Sheet
from api.console.form_words import in_console_words
from api.console.paging import page_request
from api.context import runtime
from app.access import audit
from app.alerts.service import list_alerts
from app.base.durations import format_duration
from app.base.errors import Invalid, each_error
from app.domain.events.model import FIRING
from app.domain.events.severity import RANK
from app.domain.sources.model import DRIFT_SOURCE
from app.jobs.service import list_jobs
from app.reports.status import read_health_summary
from app.store.paging import PageRequest
from app.watch.monitors import service as monitors

blueprint = Blueprint("inventory", __name__)


@blueprint.app_template_global()
def last_change(kind: str, name: str) -> audit.AuditEntryView | None:
    return audit.last_change(runtime(), actor(), kind, name)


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
    listed = call(monitors.list_monitors)["items"]
    return page("monitors.html", monitors=listed, evaluator=call(read_health_summary)["evaluator"])


@blueprint.get("/monitors/<name:name>")
def show_monitor(name: str) -> Answer:
    return _monitor_page(name)


@blueprint.post("/monitors/<name:name>")
def change_monitor(name: str) -> Answer:
    changes = {field: request.form.get(field) or None for field in ("threshold", "severity")}
    changes["duration"] = _duration_control().written or None
    try:
        call(monitors.update_monitor, name, {**changes, "enabled": "enabled" in request.form})
    except ValidationError as error:
        problems = {
            path[0]: in_console_words(text, {}) for path, text in each_error(error.messages)
        }
        return _monitor_page(name, problems), 422
    except Invalid as error:
        return _monitor_page(name, {error.field: error.problem}), 422
    return done(f"Saved {name}.", f"/monitors/{name}")


def _duration_control() -> Duration:
    return Duration(Sheet(request.form.to_dict()), "duration", {})


def _monitor_page(name: str, problems: dict[str, str] | None = None) -> str:
    monitor = call(monitors.get_monitor, name)
    duration = _duration_control()
    if not problems:
        duration.write(format_duration(monitor["duration"]))
    return page(
        "monitor.html",
        section="monitors",
        duration=duration,
        monitor=monitor,
        alerts=states.alerts_of("monitor", monitor),
        evaluator=call(read_health_summary)["evaluator"],
        severities=RANK,
        problems=problems or {},
    )
