from marshmallow import fields

from api.v1.common import resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from app.fields import doc
from app.rules.service import rules

blueprint = resource_blueprint("rules", "CEL conditions, their actions and their guardrails.")

ConfigurationRoutes(
    blueprint,
    rules,
    details={
        "error": fields.String(allow_none=True, metadata=doc("Why it no longer compiles.")),
        "warnings": fields.List(fields.String()),
    },
)
