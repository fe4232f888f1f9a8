"""The configuration that decides when people are notified."""

from api.v1.common import optional_time, resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from app.alerts.escalations import escalations
from app.alerts.inhibitions import inhibitions
from app.alerts.windows import windows
from app.base.fields import doc

inhibitions_blueprint = resource_blueprint("inhibitions", "Mute some alerts while one fires.")
ConfigurationRoutes(inhibitions_blueprint, inhibitions)

escalations_blueprint = resource_blueprint(
    "escalations", "Reminders, and steps to more channels and people."
)
ConfigurationRoutes(escalations_blueprint, escalations)

windows_blueprint = resource_blueprint("windows", "Maintenance windows: recurring silences.")
ConfigurationRoutes(
    windows_blueprint,
    windows,
    details={
        "starts_at": optional_time(metadata=doc("Of the occurrence in progress, or the next.")),
        "ends_at": optional_time(),
    },
)
