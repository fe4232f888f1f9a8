from marshmallow import Schema, fields

from api.v1.common import optional_time, resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from app.base.fields import Choice, doc
from app.domain.watches.check import DOWN, UNKNOWN, UP
from app.watch.checks.service import checks

blueprint = resource_blueprint("checks", "Targets that Tocsin probes by itself.")


class TargetStateSchema(Schema):
    target = fields.String()
    result = Choice([UP, DOWN, UNKNOWN], metadata=doc("Of the latest probe."))
    detail = fields.String()
    firing = fields.Boolean()
    observations = fields.List(fields.Dict(), metadata=doc("The last five, oldest first."))
    history = fields.List(fields.String(), metadata=doc("The last 60 results, oldest first."))
    certificate_expires_at = optional_time()


ConfigurationRoutes(blueprint, checks, {"states": fields.List(fields.Nested(TargetStateSchema))})
