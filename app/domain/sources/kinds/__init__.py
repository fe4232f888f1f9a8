"""One module for each kind of sender."""

from app.fields import ModelSchema
from app.sources.kinds.alertmanager import AlertmanagerSourceSchema
from app.sources.kinds.generic import GenericSourceSchema
from app.sources.kinds.grafana import GrafanaSourceSchema
from app.sources.kinds.healthchecks import HealthchecksSourceSchema
from app.sources.kinds.log import LogSourceSchema
from app.sources.kinds.prometheus import PrometheusSourceSchema
from app.sources.kinds.uptime_kuma import UptimeKumaSourceSchema

SOURCE_KINDS: dict[str, type[ModelSchema]] = {
    "alertmanager": AlertmanagerSourceSchema,
    "prometheus": PrometheusSourceSchema,
    "grafana": GrafanaSourceSchema,
    "healthchecks": HealthchecksSourceSchema,
    "uptime-kuma": UptimeKumaSourceSchema,
    "log": LogSourceSchema,
    "generic": GenericSourceSchema,
}
