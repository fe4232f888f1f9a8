from datetime import timedelta

from flask import Blueprint, request

from api.console.chart import draw
from api.console.context import Answer, attention_counts, call, done, fragment, page
from api.context import is_broker_up
from app.alerts.groups import BY_NAME, EXAMPLES
from app.alerts.practice import raise_practice_alert
from app.alerts.seen import drawn_now
from app.config_files.document import SECTIONS
from app.domain.search import EVERYTHING
from app.jobs.approvals import list_waiting
from app.reports.activity import read_activity
from app.reports.checkup import find_faults
from app.reports.first_run import read_first_run
from app.reports.status import read_health_summary
from app.reports.triage import AlertList, count_attention, read_alert_list, read_grouped_list
from app.store.paging import PageRequest

blueprint = Blueprint("overview", __name__)

ALERTS_SHOWN = 6
FINDINGS_SHOWN = 20
# The width of a bar, and how many there are.
PERIODS = {"1h": (timedelta(minutes=1), 60), "24h": (timedelta(minutes=30), 48)}

_SECTION_OF_KIND = {resource.kind.name: section for section, resource in SECTIONS.items()}


@blueprint.get("/")
def overview() -> Answer:
    condition = call(read_health_summary)
    period = request.args.get("period")
    if period not in PERIODS:
        period = "1h" if condition["is_young"] else "24h"
    activity = call(read_activity, *PERIODS[period])
    return page(
        "overview.html",
        drawn=call(drawn_now),
        incidents=call(
            read_grouped_list,
            AlertList.ATTENTION,
            EVERYTHING,
            BY_NAME,
            PageRequest(ALERTS_SHOWN),
            EXAMPLES,
            attention_counts()["alert_ids"],
        ),
        between_flaps=call(read_alert_list, AlertList.BETWEEN_FLAPS, ALERTS_SHOWN),
        approvals=call(list_waiting, PageRequest(3))["items"],
        condition=condition,
        findings=call(find_faults, is_broker_up()),
        findings_shown=None if request.args.get("problems") == "all" else FINDINGS_SHOWN,
        first_run=call(read_first_run),
        chart=draw(activity["counts"]),
        noisiest=activity["noisiest"],
        period=period,
    )


@blueprint.post("/alerts/practice")
def raise_practice() -> Answer:
    alert_id = call(raise_practice_alert)
    return done("This is the practice alert. Acknowledge it.", f"/alerts/{alert_id}")


@blueprint.app_template_filter()
def item_path(kind: str, name: str | None) -> str:
    """The page of an item, or without a name, of its kind."""
    if kind not in _SECTION_OF_KIND:
        return "/unreadable"
    section = _SECTION_OF_KIND[kind]
    return f"/{section}" if name is None else f"/{section}/{name}"


@blueprint.get("/attention")
def attention() -> Answer:
    return fragment("parts/counts.html", attention=call(count_attention))
