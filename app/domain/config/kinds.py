"""The kinds of named configuration, and the schemas that read them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from marshmallow import fields

from app.base.fields import JsonObject, ModelSchema, Variants
from app.domain.channels.kinds import CHANNEL_KINDS
from app.domain.jobs import code_sources
from app.domain.jobs.schedule import ScheduleSchema
from app.domain.policies.escalation import EscalationSchema
from app.domain.policies.inhibition import InhibitionSchema
from app.domain.policies.window import WindowSchema
from app.domain.rotas.person import PersonSchema
from app.domain.rotas.rota import RotaSchema
from app.domain.rules.model import RuleSchema
from app.domain.runbooks.model import RunbookSchema
from app.domain.sources.kinds import SOURCE_KINDS
from app.domain.sources.netgroups import NetgroupSchema
from app.domain.watches.check_kinds import CHECK_KINDS
from app.domain.watches.heartbeat import HeartbeatSchema
from app.domain.watches.monitor import MonitorSettingsSchema

# An item as JSON: what a user writes, and what is stored.
Spec = JsonObject


@dataclass(frozen=True)
class TokenRotation:
    """How often a source's or a heartbeat's token was replaced. It stays when that is deleted."""

    name: Annotated[str, fields.String()]
    count: Annotated[int, fields.Integer()]


class TokenRotationSchema(ModelSchema):
    model = TokenRotation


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
PERSON = ConfigKind("person", {"": PersonSchema})
ROTA = ConfigKind("rota", {"": RotaSchema})
WINDOW = ConfigKind("window", {"": WindowSchema})
WORKSPACE = ConfigKind(code_sources.WORKSPACE, {"": code_sources.WorkspaceSchema})
PROJECT = ConfigKind(code_sources.PROJECT, {"": code_sources.ProjectSchema})
SCHEDULE = ConfigKind("schedule", {"": ScheduleSchema})
RUNBOOK = ConfigKind("runbook", {"": RunbookSchema})
CHECK = ConfigKind("check", CHECK_KINDS)
HEARTBEAT = ConfigKind("heartbeat", {"": HeartbeatSchema})
MONITOR = ConfigKind("monitor", {"": MonitorSettingsSchema})
ROTATION = ConfigKind("rotation", {"": TokenRotationSchema})

KINDS = {
    kind.name: kind
    for kind in (
        SOURCE,
        CHANNEL,
        NETGROUP,
        RULE,
        INHIBITION,
        ESCALATION,
        PERSON,
        ROTA,
        WINDOW,
        WORKSPACE,
        PROJECT,
        SCHEDULE,
        RUNBOOK,
        CHECK,
        HEARTBEAT,
        MONITOR,
        ROTATION,
    )
}
