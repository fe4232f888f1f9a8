"""Reports, with their charts."""

from urllib.parse import urlencode

from flask import Blueprint, request
from marshmallow import ValidationError

from api.console.context import Answer, call, page, query_of
from api.console.trend_chart import draw_trend
from api.v1.reports import ReportQuerySchema, csv_file
from app.base.errors import Invalid
from app.base.fields import describe_errors
from app.domain.matching.names import short_name
from app.domain.policies.matcher_notation import write_equalities
from app.reports.statistics.catalogue import REPORTS
from app.reports.statistics.model import Row
from app.reports.statistics.service import Report, find_report, read_report
from app.reports.statistics.table import MOST_ROWS, figure_text

blueprint = Blueprint("reports", __name__)

PERIODS = ("24h", "7d", "30d", "90d")


@blueprint.get("/reports")
@blueprint.get("/reports/<name>")
def report(name: str = "response") -> Answer:
    definition = find_report(name)
    form = {"definition": definition, "reports": REPORTS.values(), "periods": PERIODS}
    try:
        query = query_of(ReportQuerySchema())
        is_csv = query.pop("format") == "csv"
        found: Report = call(read_report, name, **query)
    except (ValidationError, Invalid) as error:
        problem = str(error) if isinstance(error, Invalid) else describe_errors(error.messages)
        return page("report.html", report=None, problem=problem, **form), 422
    if is_csv:
        return csv_file(found)
    return page(
        "report.html",
        report=found,
        problem=None,
        charts=[draw_trend(found, chart) for chart in definition.charts],
        links=[_link_to(found, row) for row in found["items"]],
        most_rows=MOST_ROWS,
        figure_text=figure_text,
        short_name=short_name,
        **form,
    )


def _link_to(report: Report, row: Row) -> str:
    """The alerts that the row is about."""
    if row["alert_id"] is not None:
        return f"/alerts/{row['alert_id']}"
    match = f"{request.args.get('match', '')} {write_equalities(row['labels'])}".strip()
    period = {"since": report["since"].isoformat(), "until": report["until"].isoformat()}
    return "/alerts?" + urlencode({"match": match, **period})
