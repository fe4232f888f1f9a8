"""Version 1 of the API, a module for each resource."""

from api.v1 import (
    alerts,
    approvals,
    audit,
    channels,
    deliveries,
    events,
    jobs,
    netgroups,
    places,
    rules,
    schedules,
    silences,
    sources,
    status,
    tokens,
)

BLUEPRINTS = [
    alerts.blueprint,
    events.blueprint,
    rules.blueprint,
    silences.blueprint,
    jobs.blueprint,
    approvals.blueprint,
    schedules.blueprint,
    places.workspaces_blueprint,
    places.projects_blueprint,
    sources.blueprint,
    netgroups.blueprint,
    channels.blueprint,
    deliveries.blueprint,
    tokens.blueprint,
    audit.blueprint,
    status.blueprint,
]
