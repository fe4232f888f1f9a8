from marshmallow import fields

from api.v1.common import optional_time, resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from app.base.fields import doc
from app.watch.heartbeats import heartbeats

blueprint = resource_blueprint("heartbeats", "URLs that must be pinged on time.")

ConfigurationRoutes(
    blueprint,
    heartbeats,
    details={
        "ping_path": fields.String(metadata=doc("Shown only with the configure permission.")),
        "last_ping_at": optional_time(),
        "late_at": fields.DateTime(),
        "history": fields.List(fields.String(), metadata=doc("The last 60: up, or down.")),
        "firing": fields.Boolean(),
    },
)
