from typing import Any

from flask import Response
from marshmallow import Schema, fields, post_load, validate

from api.context import actor, runtime
from api.v1.common import resource_blueprint
from app.access.roles import Permission
from app.base.fields import Choice, Duration, doc
from app.domain.search import GroupingField, MatchField, MomentField, Search
from app.reports.statistics import service
from app.reports.statistics.service import USUAL_ROWS, Report, ReportSummary
from app.reports.statistics.table import MOST_ROWS, as_csv

blueprint = resource_blueprint("reports", "Figures about the alerts that fired in a period.")


def _figures() -> fields.Dict:
    described = doc("By column name. A time is null if no alert gives one.")
    return fields.Dict(fields.String(), fields.Integer(allow_none=True), metadata=described)


class ReportQuerySchema(Schema):
    match = MatchField()
    since = MomentField("The start of the period. By default, 30 days before its end.")
    until = MomentField("The end of the period. By default, now.")
    by = GroupingField()
    limit = fields.Integer(
        validate=validate.Range(1, MOST_ROWS),
        metadata=doc(f"The most rows. By default {USUAL_ROWS}, or {MOST_ROWS:,} for CSV."),
    )
    format = Choice(["json", "csv"], load_default="json")

    @post_load
    def _gather(self, values: dict[str, Any], **_: Any) -> dict[str, Any]:
        given = {name: values.pop(name) for name in ("match", "since", "until") if name in values}
        usual_limit = MOST_ROWS if values["format"] == "csv" else USUAL_ROWS
        return {"limit": usual_limit, **values, "search": Search(**given)}


class ReportColumnSchema(Schema):
    name = fields.String()
    heading = fields.String()
    description = fields.String()
    unit = Choice(["count", "seconds"])


class ReportSummarySchema(Schema):
    name = fields.String()
    title = fields.String()
    description = fields.String()
    columns = fields.List(fields.Nested(ReportColumnSchema))


class ReportListSchema(Schema):
    items = fields.List(fields.Nested(ReportSummarySchema))


class ReportRowSchema(Schema):
    labels = fields.Dict(fields.String(), fields.String())
    alert_id = fields.Integer(
        allow_none=True, metadata=doc("If the row is about one condition, its latest alert.")
    )
    figures = _figures()


class ReportIntervalSchema(Schema):
    start = fields.DateTime()
    figures = _figures()


class ReportSchema(ReportSummarySchema):
    since = fields.DateTime()
    until = fields.DateTime()
    kept_since = fields.DateTime(metadata=doc("Alerts that ended before this are deleted."))
    warnings = fields.List(fields.String())
    by = fields.List(fields.String(), metadata=doc("The keys of each row's labels."))
    items = fields.List(fields.Nested(ReportRowSchema), metadata=doc("Ranked by the first column."))
    row_count = fields.Integer(metadata=doc("How many rows there are without the limit."))
    total = _figures()
    step = Duration("The length of each interval of the trend.")
    trend = fields.List(fields.Nested(ReportIntervalSchema))


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.response(200, ReportListSchema)
def list_reports() -> dict[str, list[ReportSummary]]:
    """List the reports, with what their columns mean."""
    return {"items": service.list_reports(actor())}


@blueprint.route("/<name>")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.arguments(ReportQuerySchema, location="query")
@blueprint.response(200, ReportSchema)
def get_report(query: dict[str, Any], name: str) -> Report | Response:
    """Show a report. With format=csv, its rows come as a CSV file."""
    is_csv = query.pop("format") == "csv"
    report = service.read_report(runtime(), actor(), name, **query)
    return csv_file(report) if is_csv else report


def csv_file(report: Report) -> Response:
    """The file's name says what a CSV file cannot: its period, and whether anything is missing."""
    warnings = list(report["warnings"])
    if len(report["items"]) < report["row_count"]:
        warnings.append(f"Only {len(report['items'])} of {report['row_count']} rows are included.")
    name = f"tocsin-{report['name']}-{report['since']:%Y%m%d}-{report['until']:%Y%m%d}"
    response = Response(as_csv(report), mimetype="text/csv")
    if warnings:
        name += "-incomplete"
        response.headers["Tocsin-Warning"] = " ".join(warnings)
    response.headers["Content-Disposition"] = f'attachment; filename="{name}.csv"'
    return response
