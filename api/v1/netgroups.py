from api.v1.common import resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from app.intake.sources import netgroups

blueprint = resource_blueprint("netgroups", "Names for address ranges, stamped on each event.")
ConfigurationRoutes(blueprint, netgroups)
