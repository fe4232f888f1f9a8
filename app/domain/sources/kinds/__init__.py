"""One module for each kind of sender that needs code, and one for all those that do not."""

from app.base.fields import ModelSchema
from app.domain.sources.kinds.alertmanager import AlertmanagerSourceSchema
from app.domain.sources.kinds.generic import GenericSourceSchema
from app.domain.sources.kinds.grafana import GrafanaSourceSchema
from app.domain.sources.kinds.healthchecks import HealthchecksSourceSchema
from app.domain.sources.kinds.log import LogSourceSchema
from app.domain.sources.kinds.prometheus import PrometheusSourceSchema
from app.domain.sources.kinds.ready_made import READY_MADE_KINDS, ReadyMadeSourceSchema
from app.domain.sources.kinds.uptime_kuma import UptimeKumaSourceSchema

SOURCE_KINDS: dict[str, type[ModelSchema]] = {
    "alertmanager": AlertmanagerSourceSchema,
    "prometheus": PrometheusSourceSchema,
    "grafana": GrafanaSourceSchema,
    "healthchecks": HealthchecksSourceSchema,
    "uptime-kuma": UptimeKumaSourceSchema,
    **dict.fromkeys(READY_MADE_KINDS, ReadyMadeSourceSchema),
    "log": LogSourceSchema,
    "generic": GenericSourceSchema,
}
