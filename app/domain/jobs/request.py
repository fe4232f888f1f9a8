"""The fields with which a person or a schedule asks for a job."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated, Any, ClassVar

from marshmallow import Schema, fields, validates

from app.base.fields import DictSchema, Duration, Text, VariantField, doc
from app.domain.jobs.action import JobAction
from app.domain.jobs.kinds import JOB_ACTIONS
from app.domain.jobs.model import APPROVAL_TTL

SHORTEST_TTL, LONGEST_TTL = "100ms", "7d"


def require_approval_field() -> fields.Boolean:
    described = doc("Wait for a person to approve it. A tofu-apply always waits.")
    return fields.Boolean(metadata=described)


@dataclass(frozen=True, kw_only=True)
class JobRequest:
    action: Annotated[JobAction, VariantField(JOB_ACTIONS)]
    require_approval: Annotated[bool, require_approval_field()] = False
    approval_ttl: Annotated[
        timedelta, Duration("How long an approval stays open.", SHORTEST_TTL, LONGEST_TTL)
    ] = APPROVAL_TTL


class JobRequestSchema(DictSchema):
    model: ClassVar[type[JobRequest]] = JobRequest

    @validates("action")
    def _is_complete(self, action: JobAction, **_: Any) -> None:
        action.check_complete(is_for_rule=False)


class PauseRequestSchema(Schema):
    duration = Duration("How long.", "1s", "30d", required=True, data_key="for")
    reason = Text(load_default="")
    cancel_running = fields.Boolean(
        load_default=False, metadata=doc("Also stop the running jobs of rules and schedules.")
    )
