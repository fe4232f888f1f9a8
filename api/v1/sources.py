from marshmallow import fields

from api.v1.common import resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from app.base.fields import doc
from app.intake.sources import sources

blueprint = resource_blueprint("sources", "Senders, each with its own hook.")

_CONFIGURERS_ONLY = doc("Shown only with the configure permission.")
ConfigurationRoutes(
    blueprint,
    sources,
    details={
        "hook_path": fields.String(metadata=_CONFIGURERS_ONLY),
        "signing_secret": fields.String(metadata=_CONFIGURERS_ONLY),
        "dropped_alerts": fields.Integer(metadata=doc("For a log source: over its caps.")),
        "dropped_fields": fields.List(fields.String(), metadata=doc("Off its allow-list.")),
    },
)
