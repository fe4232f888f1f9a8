from marshmallow import Schema, fields

from api.v1.common import optional_time, resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from app.fields import doc
from app.rules.service import rules

blueprint = resource_blueprint("rules", "CEL conditions, their actions and their guardrails.")


class RuleRecordSchema(Schema):
    runs = fields.Integer()
    succeeded = fields.Integer()
    failed = fields.Integer()
    worked = fields.Integer(metadata=doc("The alert resolved within verify_within."))
    did_not_work = fields.Integer()
    last_run_at = optional_time()


ConfigurationRoutes(
    blueprint,
    rules,
    details={
        "error": fields.String(allow_none=True, metadata=doc("Why it no longer compiles.")),
        "record": fields.Nested(RuleRecordSchema, allow_none=True),
        "warnings": fields.List(fields.String()),
    },
)
