from datetime import timedelta

from flask import Blueprint, request

from api.console.chart import draw
from api.console.context import Answer, call, fragment, page
from app.jobs.approvals import list_approvals
from app.reports.activity import read_activity
from app.reports.checkup import Finding, find_problems
from app.reports.status import read_health_summary
from app.reports.triage import count_attention, read_attention
from app.store.paging import PageRequest

blueprint = Blueprint("overview", __name__)

ALERTS_SHOWN = 6
# The width of a bar, and how many there are.
PERIODS = {"1h": (timedelta(minutes=1), 60), "24h": (timedelta(minutes=30), 48)}


@blueprint.get("/")
def overview() -> Answer:
    condition = call(read_health_summary)
    period = request.args.get("period")
    if period not in PERIODS:
        period = "1h" if condition["is_young"] else "24h"
    activity = call(read_activity, *PERIODS[period])
    return page(
        "overview.html",
        alerts=call(read_attention, {}, ALERTS_SHOWN)["items"],
        approvals=call(list_approvals, {"state": "pending"}, PageRequest(3))["items"],
        condition=condition,
        problems=[one for one in call(find_problems) if _has_no_card(one)],
        chart=draw(activity["counts"]),
        noisiest=activity["noisiest"],
        period=period,
    )


def _has_no_card(problem: Finding) -> bool:
    return problem.subject != "configuration" and not problem.subject.startswith("channel ")


@blueprint.get("/attention")
def attention() -> Answer:
    return fragment("parts/counts.html", attention=call(count_attention))
