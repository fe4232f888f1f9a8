"""Version 1 of the API, a module for each resource."""

from api.v1 import (
    alerts,
    audit,
    channels,
    deliveries,
    events,
    netgroups,
    rules,
    silences,
    sources,
    status,
    tokens,
)

BLUEPRINTS = [
    module.blueprint
    for module in (
        alerts,
        events,
        rules,
        silences,
        sources,
        netgroups,
        channels,
        deliveries,
        tokens,
        audit,
        status,
    )
]
