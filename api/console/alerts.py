from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from flask import Blueprint, request
from marshmallow import Schema, ValidationError, fields, validate

from api.console.context import (
    Answer,
    actor,
    attention_counts,
    call,
    done,
    fragment,
    is_htmx,
    page,
    query_of,
)
from api.console.searching import (
    TEMPLATE_GLOBALS,
    problem_with_search,
    read_page_search,
    read_search,
    typed_search,
)
from api.v1.alerts import NoteSchema
from api.v1.common import Id
from app.access.roles import Permission
from app.alerts import service
from app.alerts.acknowledging import acknowledge_each
from app.alerts.groups import BY_NAME, EXAMPLES, labels_in_all
from app.alerts.seen import Drawn, drawn_now, find_rise, find_seen
from app.alerts.suggestions import suggest
from app.base.errors import Invalid
from app.base.fields import Choice
from app.domain.events.severity import RANK
from app.domain.matching.names import short_name
from app.domain.search import GroupingField, Search
from app.reports import triage
from app.reports.triage import AlertList
from app.store.paging import PageRequest

blueprint = Blueprint("alerts", __name__)
for _function in TEMPLATE_GLOBALS:
    blueprint.add_app_template_global(_function)

LISTS = (AlertList.ATTENTION, AlertList.BETWEEN_FLAPS, AlertList.QUIET, AlertList.HISTORY)
PAGE_SIZE = 50
GROUPS_ON_A_PAGE = 20
# How much the later sections show when all are on one page.
PREVIEW_SIZE = 10
HISTORY_SEARCHED = 100_000
HISTORY_SEARCHED_IN_PREVIEW = 10_000
MOST_TICKED = 200
UNGROUPED = ["labels.none"]


class ViewSchema(Schema):
    show = Choice(LISTS)
    by = GroupingField(load_default=BY_NAME)
    before = Id()
    # True if the previous page ended within the critical alerts, which come first.
    among_critical = fields.Boolean()
    skip = Id()


@dataclass(frozen=True)
class Section:
    items: Sequence[Any]
    # The parameters of the link to its next page.
    next_page: dict[str, object] | None
    is_grouped: bool = False
    # Of alerts, on every page. Only the first section is counted.
    count: int = 0
    shared_labels: dict[str, str] = field(default_factory=dict)
    # Set if only this many alerts were searched, and there are older ones.
    searched: int | None = None


@blueprint.get("/alerts")
def alerts() -> Answer:
    typed = typed_search(request.args)
    try:
        searched, view = read_page_search(), query_of(ViewSchema())
        drawn = call(drawn_now)
        shown = [AlertList(view["show"])] if "show" in view else list(LISTS)
        if searched.search and is_htmx():
            # The history is too long to search again at every refresh.
            shown = [one for one in shown if one is not AlertList.HISTORY]
        sections = {one: _read_section(one, searched.search, view) for one in shown}
    except (ValidationError, Invalid) as error:
        problem = problem_with_search(error)
        return page("alerts.html", typed=typed, searched=None, problem=problem, groupings=()), 422
    return page(
        "alerts.html",
        typed=typed,
        searched=searched,
        problem=None,
        sections=sections,
        drawn=drawn,
        groupings=_groupings(sections.get(AlertList.ATTENTION)),
    )


@blueprint.get("/alerts/suggestions")
def suggestions() -> Answer:
    typed = request.args.get("match", "")
    found = call(suggest, typed) if typed.isprintable() else []
    return fragment("parts/suggestions.html", suggestions=found)


@blueprint.post("/alerts/<id:alert_id>/acknowledge")
def acknowledge(alert_id: int) -> Answer:
    shown = request.args.get("shown")
    if shown in RANK and (rise := call(find_rise, alert_id, shown)):
        news = f"Not acknowledged: it has risen to {rise.severity} since the page was shown."
        return done(f"{news} Look again.", f"/alerts/{rise.alert_id}", sort="problem")
    return done(f"Acknowledged {_title(call(service.acknowledge_alert, alert_id, _note()))}.")


@blueprint.post("/alerts/<id:alert_id>/close")
def close(alert_id: int) -> Answer:
    return done(f"Closed {_title(call(service.close_alert, alert_id, _note()))}.")


@blueprint.post("/alerts/acknowledge")
def acknowledge_several() -> Answer:
    actor().require(Permission.RESPOND)
    searched, is_all = read_search(request.form), "all" in request.form
    ticked = None if is_all else _ids_in("id", at_least=1)
    drawn = Drawn(
        fields.AwareDateTime().deserialize(request.form.get("drawn_at", "")),
        Id().deserialize(request.form.get("newest", "")),
    )
    seen = call(find_seen, searched.search, drawn, ticked, _ids_in("left_out", at_least=0))
    count = call(acknowledge_each, seen.ids, match=searched.text if is_all else "")
    said = [f"Acknowledged {count:,} of {len(seen.ids):,}."] if seen.ids else []
    if seen.changed:
        some = "1 alert" if seen.changed == 1 else f"{seen.changed:,} alerts"
        said.append(f"Not acknowledged: {some} changed after the list was shown. Look again.")
    return done(" ".join(said) or "None of those alerts needs attention any more.")


def _ids_in(name: str, at_least: int) -> list[int]:
    length = validate.Length(at_least, MOST_TICKED, error="Select at least one alert first.")
    given = fields.List(Id(), validate=length).deserialize(request.form.getlist(name))
    return list(filter(None, given or ()))


def _read_section(which: AlertList, search: Search, view: dict[str, Any]) -> Section:
    is_preview = "show" not in view and which is not AlertList.ATTENTION
    rows = PREVIEW_SIZE if is_preview else PAGE_SIZE
    if which in (AlertList.BETWEEN_FLAPS, AlertList.HISTORY) or view["by"] == UNGROUPED:
        return _read_rows(which, search, view, rows)
    wanted = PageRequest(PREVIEW_SIZE if is_preview else GROUPS_ON_A_PAGE, view.get("skip"))
    if_alone = EXAMPLES if is_preview else PAGE_SIZE
    ids = attention_counts()["alert_ids"] if which is AlertList.ATTENTION else None
    groups = call(triage.read_grouped_list, which, search, view["by"], wanted, if_alone, ids)
    next_page = {"skip": groups["next_cursor"]} if groups["next_cursor"] else None
    return Section(groups["items"], next_page, is_grouped=True, count=groups["alerts"])


def _read_rows(which: AlertList, search: Search, view: dict[str, Any], limit: int) -> Section:
    before = view.get("before")
    if which is AlertList.ATTENTION:
        among_critical = view.get("among_critical", before is None)
        found = call(triage.read_attention, limit, before, among_critical, search)
    elif which is AlertList.HISTORY:
        most_searched = HISTORY_SEARCHED if "show" in view else HISTORY_SEARCHED_IN_PREVIEW
        found = call(triage.read_history, limit, before, search, most_searched)
    else:
        found = call(triage.read_alert_list, which, limit, before, search)
    cursor = {"before": found["next_cursor"], "among_critical": found.get("among_critical") or None}
    labels = [alert["labels"] for alert in found["items"]]
    shared = labels_in_all(labels) if len(labels) > 1 else {}
    return Section(
        found["items"],
        next_page=found["next_cursor"] and cursor,
        count=found.get("count", 0),
        shared_labels=shared,
        searched=found.get("searched"),
    )


def _groupings(section: Section | None) -> list[str]:
    """What to offer under Group by."""
    items = section.items if section else ()
    shown = (alert for item in items for alert in item.get("alerts", [item]))
    labels = {short_name(f"labels.{name}") for alert in shown for name in alert["labels"]}
    own = sorted(one for one in labels if not one.startswith("labels."))
    return ["name", "none", "severity", "source", "host", *own[:30]]


def _title(alert: service.AlertView) -> str:
    return f"{alert['name']} ({alert['subject']})" if alert["subject"] else alert["name"]


def _note() -> str:
    return str(NoteSchema().load({"note": request.form.get("note", "")})["note"])
