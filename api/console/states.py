"""What the page of each kind of item shows above its settings."""

from api.console.context import call
from api.console.item_state import state_of
from api.console.paging import page_request
from app.alerts.events import EventView, list_events
from app.alerts.service import AlertView
from app.alerts.windows import list_occurrences
from app.delivery.service import latest_deliveries
from app.domain.events.model import Cause
from app.jobs.service import JobView, list_jobs
from app.reports.item_history import alerts_about, events_about
from app.resources.service import ItemView
from app.store.paging import Page
from app.watch.checks.service import uptime_by_target
from app.watch.heartbeats import list_pings

# Few, so that the settings below them are not far away.
ROWS = 5

State = dict[str, object]


@state_of("sources")
def _source(item: ItemView) -> State:
    its_own = {"source": item["name"], "cause": Cause.RECEIVED}
    return {"events": call(list_events, its_own, page_request("events", ROWS))}


@state_of("channels")
def _channel(item: ItemView) -> State:
    before = page_request("messages").cursor
    found = call(latest_deliveries, item["name"], ROWS + 1, before)
    next_cursor = found[ROWS - 1]["id"] if len(found) > ROWS else None
    return {"messages": {"items": found[:ROWS], "next_cursor": next_cursor}}


@state_of("rules")
def _rule(item: ItemView) -> State:
    return {"events": _events("rule", item), "jobs": _jobs("rule", item)}


@state_of("checks")
def _check(item: ItemView) -> State:
    page = page_request("targets", 20)
    start, end = page.cursor or 0, (page.cursor or 0) + page.limit
    worst_first = sorted(item["states"], key=lambda one: (not one["firing"], one["result"] == "up"))
    next_cursor = end if end < len(worst_first) else None
    shown = worst_first[start:end]
    return {
        "targets": {"items": shown, "next_cursor": next_cursor},
        "uptime": call(uptime_by_target, item["name"], [one["target"] for one in shown]),
        "alerts": alerts_of("check", item),
    }


@state_of("heartbeats")
def _heartbeat(item: ItemView) -> State:
    pings = call(list_pings, item["name"], page_request("pings", 2 * ROWS))
    return {"pings": pings, "alerts": alerts_of("heartbeat", item)}


@state_of("windows")
def _window(item: ItemView) -> State:
    return {"occurrences": call(list_occurrences, item["name"], page_request("occurrences", ROWS))}


@state_of("schedules")
def _schedule(item: ItemView) -> State:
    return {"jobs": _jobs("schedule", item)}


@state_of("workspaces")
def _workspace(item: ItemView) -> State:
    return {"alerts": alerts_of("workspace", item), "jobs": _jobs("workspace", item)}


@state_of("projects")
def _project(item: ItemView) -> State:
    return {"alerts": alerts_of("project", item), "jobs": _jobs("project", item)}


@state_of("escalations")
def _escalation(item: ItemView) -> State:
    return {"alerts": alerts_of("escalation", item), "events": _events("escalation", item)}


@state_of("inhibitions")
def _inhibition(item: ItemView) -> State:
    return {"alerts": alerts_of("inhibition", item), "events": _events("inhibition", item)}


@state_of("netgroups")
def _netgroup(item: ItemView) -> State:
    return {"events": _events("netgroup", item)}


def alerts_of(kind: str, item: ItemView) -> Page[AlertView]:
    found: Page[AlertView] = call(alerts_about, kind, item["name"], page_request("alerts", ROWS))
    return found


def _events(kind: str, item: ItemView) -> Page[EventView]:
    found: Page[EventView] = call(events_about, kind, item["name"], page_request("events", ROWS))
    return found


def _jobs(kind: str, item: ItemView) -> Page[JobView]:
    found: Page[JobView] = call(list_jobs, {kind: item["name"]}, page_request("jobs", ROWS))
    return found
