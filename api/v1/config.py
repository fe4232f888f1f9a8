"""The configuration as a whole: export, diff, apply and backtest."""

from collections.abc import Iterator
from typing import Any

import msgspec
from flask import Response, request
from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import UnreadableSchema, page_of, resource_blueprint
from app.access.roles import Permission
from app.backtest import service
from app.backtest.report import BacktestReport, BacktestStep
from app.base.errors import DomainError
from app.base.fields import Choice, Duration, FullMatch, doc
from app.config_files import applying, unreadable_items
from app.config_files.document import Document
from app.store.paging import Page

blueprint = resource_blueprint("config", "The whole configuration, as one document.")

LINES_OF_JSON = "application/x-ndjson"

_DOCUMENT = {
    "description": "As /api/config.schema.json describes.",
    "content": {"application/json": {"schema": {"type": "object"}}},
}


class ProposalSchema(Schema):
    config = fields.Dict(required=True, metadata=doc("As /api/config.schema.json describes."))
    prune = fields.Boolean(
        load_default=False, metadata=doc("Delete the managed items that it leaves out.")
    )


class ApplicationSchema(ProposalSchema):
    origin = fields.String(
        load_default="a configuration file",
        validate=FullMatch("[ -~]{1,200}", "Use up to 200 plain ASCII characters."),
        metadata=doc("Shown as managed_by on each of its items."),
    )


class BacktestRequestSchema(ProposalSchema):
    since = Duration("How far back to replay.", "1s", required=True)


class ChangeSchema(Schema):
    kind = fields.String()
    name = fields.String()
    action = Choice(["create", "update", "delete"])
    before = fields.Dict(metadata=doc("For an update, only the fields that change."))
    after = fields.Dict()


class KeptSchema(Schema):
    kind = fields.String()
    name = fields.String()
    managed_by = fields.String(allow_none=True)


class PlanSchema(Schema):
    changes = fields.List(fields.Nested(ChangeSchema))
    kept = fields.List(fields.Nested(KeptSchema), metadata=doc("Left out, and not deleted."))
    warnings = fields.List(fields.String())


class TallySchema(Schema):
    before = fields.Integer(metadata=doc("Under the present configuration."))
    after = fields.Integer()
    gained = fields.Integer()
    lost = fields.Integer()
    delayed = fields.Integer(metadata=doc("By a minute or more."))


class ChannelTallySchema(TallySchema):
    channel = fields.String()


class PersonTallySchema(TallySchema):
    person = fields.String()
    night_before = fields.Integer(metadata=doc("In the person's own time zone."))
    night_after = fields.Integer()


class RuleTallySchema(TallySchema):
    rule = fields.String()
    what = Choice(["page", "job"])


class DifferenceSchema(Schema):
    change = Choice(["gained", "lost", "delayed"])
    what = Choice(["page", "job"])
    at = fields.String(metadata={"format": "date-time"})
    channel = fields.String(allow_none=True)
    person = fields.String(allow_none=True)
    rule = fields.String(allow_none=True)
    source = fields.String()
    name = fields.String()
    host = fields.String()


class BacktestSchema(Schema):
    since = fields.String(metadata={"format": "date-time"})
    until = fields.String(metadata={"format": "date-time"})
    events = fields.Integer()
    reproduced = fields.Integer(
        metadata=doc("How many get their original decision under the present configuration.")
    )
    not_replayed = fields.List(
        fields.String(), metadata=doc("The changes whose effect the figures cannot show.")
    )
    pages = fields.Nested(TallySchema)
    jobs = fields.Nested(TallySchema)
    by_channel = fields.List(fields.Nested(ChannelTallySchema))
    by_person = fields.List(fields.Nested(PersonTallySchema))
    by_rule = fields.List(fields.Nested(RuleTallySchema))
    examples = fields.List(fields.Nested(DifferenceSchema))


class UnreadableItemSchema(UnreadableSchema):
    kind = fields.String(required=True, metadata=doc("Such as channel or rule."))


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.doc(responses={200: _DOCUMENT})
def export_config() -> Document:
    """Export every item, without the fields that have their defaults."""
    return applying.export_config(runtime(), actor())


@blueprint.route("/unreadable")
@blueprint.needs(Permission.VIEW)
@blueprint.response(200, page_of("UnreadableItem", fields.Nested(UnreadableItemSchema)))
def list_unreadable() -> Page[unreadable_items.UnreadableViewWithKind]:
    """List the stored items that no longer validate."""
    return unreadable_items.list_unreadable(runtime(), actor())


@blueprint.route("/unreadable/<kind>/<name>", methods=["DELETE"])
@blueprint.needs(Permission.CONFIGURE, 404, 409)
@blueprint.response(204)
def delete_unreadable(kind: str, name: str) -> None:
    """Delete an unreadable item, even of a kind that this release lacks."""
    unreadable_items.delete_unreadable(runtime(), actor(), kind, name)


@blueprint.route("/diff", methods=["POST"])
@blueprint.needs(Permission.VIEW, 400, 409, 413)
@blueprint.arguments(ProposalSchema)
@blueprint.response(200, PlanSchema)
def diff_config(body: dict[str, Any]) -> applying.PlanView:
    """Show what applying a document would change."""
    return applying.diff_config(runtime(), actor(), **body)


@blueprint.route("/apply", methods=["POST"])
@blueprint.needs(Permission.CONFIGURE, 400, 409, 413)
@blueprint.arguments(ApplicationSchema)
@blueprint.response(200, PlanSchema)
def apply_config(body: dict[str, Any]) -> applying.PlanView:
    """Apply a document in one transaction."""
    return applying.apply_config(runtime(), actor(), **body)


@blueprint.route("/backtest", methods=["POST"])
@blueprint.needs(Permission.CONFIGURE, 400, 409, 413)
@blueprint.arguments(BacktestRequestSchema)
@blueprint.response(200, BacktestSchema)
def backtest(body: dict[str, Any]) -> BacktestReport | Response:
    """Show what applying a document earlier would have changed.

    With `Accept: application/x-ndjson` the answer is lines: {"progress"} from 0 to 1, and last
    {"report"} or {"error"}.
    """
    if request.accept_mimetypes.best != LINES_OF_JSON:
        return service.backtest(runtime(), actor(), **body)
    steps = service.backtest_steps(runtime(), actor(), **body)
    return Response(_as_lines(steps), content_type=LINES_OF_JSON)


def _as_lines(steps: Iterator[BacktestStep]) -> Iterator[bytes]:
    try:
        for step in steps:
            yield msgspec.json.encode(step) + b"\n"
    except DomainError as error:
        yield msgspec.json.encode({"error": str(error)}) + b"\n"
