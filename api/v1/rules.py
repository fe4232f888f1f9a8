from datetime import timedelta

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import optional_time, resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from app.access.roles import Permission
from app.base.fields import Duration, doc
from app.rules.service import rules
from app.rules.shadow import ShadowReport, shadow_report

blueprint = resource_blueprint("rules", "CEL conditions, their actions and their guardrails.")


class RuleRecordSchema(Schema):
    runs = fields.Integer()
    succeeded = fields.Integer()
    failed = fields.Integer()
    worked = fields.Integer(metadata=doc("The alert resolved within verify_within."))
    did_not_work = fields.Integer()
    last_run_at = optional_time()


class ShadowQuerySchema(Schema):
    since = Duration("How far back to look.", "1s", load_default=timedelta(days=7))


class ShadowExampleSchema(Schema):
    event_id = fields.Integer()
    at = fields.DateTime()
    outcome = fields.String()
    reason = fields.String()


class ShadowReportSchema(Schema):
    since = fields.DateTime()
    outcomes = fields.Dict(fields.String(), fields.Integer())
    examples = fields.List(fields.Nested(ShadowExampleSchema), metadata=doc("The latest."))


ConfigurationRoutes(
    blueprint,
    rules,
    details={
        "error": fields.String(allow_none=True, metadata=doc("Why it no longer compiles.")),
        "record": fields.Nested(RuleRecordSchema, allow_none=True),
    },
)


@blueprint.route("/<name:name>/shadow")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.arguments(ShadowQuerySchema, location="query")
@blueprint.response(200, ShadowReportSchema)
def get_shadow_report(query: dict[str, timedelta], name: str) -> ShadowReport:
    """Show what a rule would have done while it was in shadow mode."""
    return shadow_report(runtime(), actor(), name, query["since"])
