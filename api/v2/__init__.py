"""Alertmanager's API. Its own OpenAPI document describes it, so Tocsin's leaves it out."""

from api.v2 import alerts, silences, status

BLUEPRINTS = [alerts.blueprint, silences.blueprint, status.blueprint, status.probes_blueprint]
