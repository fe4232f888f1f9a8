"""The kinds of named configuration, and the schemas that read them."""

from collections.abc import Mapping
from typing import Any

from app.channels.kinds import CHANNEL_KINDS
from app.checks.kinds import CHECK_KINDS
from app.escalations.model import EscalationSchema
from app.fields import ModelSchema, Variants
from app.heartbeats.model import HeartbeatSchema
from app.inhibitions.model import InhibitionSchema
from app.jobs import places
from app.monitors.model import MonitorSettingsSchema
from app.rules.model import RuleSchema
from app.schedules.model import ScheduleSchema
from app.sources.kinds import SOURCE_KINDS
from app.sources.netgroups import NetgroupSchema
from app.sources.rotation import RotationSchema
from app.windows.model import WindowSchema

Spec = dict[str, Any]


class ConfigKind(Variants):
    def __init__(self, name: str, schemas: Mapping[str, type[ModelSchema]]) -> None:
        super().__init__(schemas)
        self.name = name


SOURCE = ConfigKind("source", SOURCE_KINDS)
CHANNEL = ConfigKind("channel", CHANNEL_KINDS)
NETGROUP = ConfigKind("netgroup", {"": NetgroupSchema})
RULE = ConfigKind("rule", {"": RuleSchema})
INHIBITION = ConfigKind("inhibition", {"": InhibitionSchema})
ESCALATION = ConfigKind("escalation", {"": EscalationSchema})
WINDOW = ConfigKind("window", {"": WindowSchema})
WORKSPACE = ConfigKind(places.WORKSPACE, {"": places.WorkspaceSchema})
PROJECT = ConfigKind(places.PROJECT, {"": places.ProjectSchema})
SCHEDULE = ConfigKind("schedule", {"": ScheduleSchema})
CHECK = ConfigKind("check", CHECK_KINDS)
HEARTBEAT = ConfigKind("heartbeat", {"": HeartbeatSchema})
MONITOR = ConfigKind("monitor", {"": MonitorSettingsSchema})
ROTATION = ConfigKind("rotation", {"": RotationSchema})

KINDS = {
    kind.name: kind
    for kind in (
        SOURCE,
        CHANNEL,
        NETGROUP,
        RULE,
        INHIBITION,
        ESCALATION,
        WINDOW,
        WORKSPACE,
        PROJECT,
        SCHEDULE,
        CHECK,
        HEARTBEAT,
        MONITOR,
        ROTATION,
    )
}
