"""A rule: a condition, an action, and the guardrails that limit it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any

from marshmallow import ValidationError, fields, pre_load, validate, validates_schema

from app.base.fields import Choice, Duration, ModelSchema, Name, Text, VariantField, Variants, doc
from app.domain.alerts.holding import LONGEST_HOLD, USUAL_HOLD
from app.domain.events.model import FIRING, STATUSES, Event
from app.domain.events.severity import INFO
from app.domain.expressions.conditions import Compiled, ConditionField, for_acting, for_routing
from app.domain.jobs.action import JobAction, Target
from app.domain.jobs.kinds import JOB_KINDS
from app.domain.jobs.request import LONGEST_TTL, SHORTEST_TTL, require_approval_field
from app.domain.matching.fields import FieldNames, digest_of_values, values_of
from app.domain.policies.plan import PERSON, ROTA, Plan, planned_steps
from app.domain.rules.notify import Notify, NotifySchema
from app.domain.runbooks.model import Runbook
from app.domain.runbooks.run import RUNBOOK, RunbookCall, RunbookCallSchema
from app.domain.sources.model import CHECK_SOURCE

LIVE, SHADOW = "live", "shadow"
LONGEST_COOLDOWN = "30d"
# In the name of each account that `cooldown_by` makes. No rule's name can contain it.
PER_VALUE = " (per value) "


RULE_ACTIONS = Variants({"notify": NotifySchema, **JOB_KINDS, RUNBOOK: RunbookCallSchema})
ONLY_FOR_JOBS = ("require_approval", "approval_ttl", "verify_within", "targets")
ONLY_FOR_RUNBOOKS = ("hold_pages", "hold_for")
JOB_GUARDRAILS = {"cooldown": "10m", "daily_cap": 10}


@dataclass(frozen=True, kw_only=True, eq=False)
class Rule:
    name: Annotated[str, Name()]
    description: Annotated[str, Text()] = ""
    when: Annotated[str, ConditionField("")]
    action: Annotated[Notify | JobAction, VariantField(RULE_ACTIONS)]
    enabled: Annotated[bool, fields.Boolean()] = True
    mode: Annotated[
        str, Choice([LIVE, SHADOW], metadata=doc("A shadow rule decides, but does not act."))
    ] = LIVE
    sources: Annotated[
        Sequence[str],
        fields.List(
            Name(),
            validate=validate.Length(max=100),
            metadata=doc("Only events from these; empty means all."),
        ),
    ] = field(default_factory=list)
    on: Annotated[str, Choice(STATUSES)] = FIRING
    priority: Annotated[
        int,
        fields.Integer(
            strict=True,
            validate=validate.Range(-(10**9), 10**9),
            metadata=doc("Lower numbers act first; names break ties."),
        ),
    ] = 100
    stop: Annotated[
        bool, fields.Boolean(metadata=doc("If it matches, later rules do not act."))
    ] = False
    cooldown: Annotated[
        timedelta | None,
        Duration(
            "The minimum time between two actions. For a job, 10m by default.",
            longest=LONGEST_COOLDOWN,
        ),
    ] = None
    cooldown_by: Annotated[
        Sequence[str],
        FieldNames("Each set of values has its own cooldown. The daily cap stays per rule."),
    ] = field(default_factory=list)
    daily_cap: Annotated[
        int | None,
        fields.Integer(
            strict=True,
            validate=validate.Range(1, 10**9),
            metadata=doc("The maximum number of actions in 24 hours. For a job, 10 by default."),
        ),
    ] = None
    require_approval: Annotated[bool, require_approval_field()] = False
    approval_ttl: Annotated[
        timedelta | None, Duration("By default 30m, or 24h for drift.", SHORTEST_TTL, LONGEST_TTL)
    ] = None
    verify_within: Annotated[
        timedelta | None,
        Duration(
            "Page if the alert has not resolved this long after the job succeeded.", "100ms", "7d"
        ),
    ] = None
    hold_pages: Annotated[
        bool,
        fields.Boolean(metadata=doc("Page only if the runbook does not fix the alert in time.")),
    ] = False
    hold_for: Annotated[
        timedelta | None,
        Duration("How long the pages wait: 5m by default, and 30m at most.", "1s", LONGEST_HOLD),
    ] = None
    targets: Annotated[
        Mapping[str, Target] | None,
        fields.Dict(
            Text(256),
            fields.Raw(),
            validate=validate.Length(min=1, max=1000),
            metadata=doc("For each host that it may act on, the argv or the playbook's limit."),
        ),
    ] = None

    @cached_property
    def compiled(self) -> Compiled:
        return for_acting(self.when) if self.runs_job else for_routing(self.when)

    @property
    def runs_job(self) -> bool:
        return isinstance(self.action, JobAction)

    @property
    def runbook(self) -> str | None:
        return self.action.runbook if isinstance(self.action, RunbookCall) else None

    @property
    def longest_hold(self) -> timedelta:
        return self.hold_for or USUAL_HOLD

    def cooling_down_by(self, runbooks: Mapping[str, Runbook]) -> "Rule":
        """The rule with a cooldown for each set of values of its runbook's parameters."""
        runbook = runbooks.get(self.runbook or "")
        if runbook is None or not runbook.params:
            return self
        sources = sorted(parameter.source for parameter in runbook.params.values())
        return replace(self, cooldown_by=list(dict.fromkeys([*self.cooldown_by, *sources])))

    @property
    def needs_approval(self) -> bool:
        action = self.action
        return self.require_approval or (isinstance(action, JobAction) and action.needs_plan)

    @property
    def channels(self) -> Sequence[str]:
        return self.action.channels if isinstance(self.action, Notify) else ()

    @cached_property
    def plan(self) -> Plan | None:
        """Whom it pages, if anyone."""
        action = self.action
        if not isinstance(action, Notify) or not (action.people or action.rotas):
            return None
        step = (timedelta(), {PERSON: action.people, ROTA: action.rotas})
        return Plan(f"rule {self.name}", planned_steps([step]))

    @property
    def is_live(self) -> bool:
        return self.mode == LIVE

    @cached_property
    def is_guarded(self) -> bool:
        return bool(self.cooldown or self.daily_cap)

    @cached_property
    def account(self) -> str:
        """The name that its actions are counted under. A shadow run has its own."""
        return self.name if self.is_live else f"{self.name} (shadow)"

    def account_for(self, severity: str) -> str:
        """A notify rule's cooldown counts only messages of this severity or above, so that a
        warning cannot hold back a critical. A job is the same job at any severity."""
        if self.runs_job or severity == INFO:
            return self.account
        return f"{self.account} ({severity} or above)"

    def cooldown_account(self, event: Event, severity: str | None = None) -> str:
        """The name that its cooldown is counted under.

        Unless `cooldown_by` says so, it is per host only for the rule's own targets, since a
        sender can invent any host name.
        """
        account = self.account_for(severity or event.severity)
        if self.cooldown_by:
            return account + PER_VALUE + digest_of_values([self.cooldown_values(event)])
        if event.source == CHECK_SOURCE:
            return f"{account} at {event.fingerprint}"
        is_target = self.targets is not None and event.host in self.targets
        return f"{account} at {event.host}" if is_target else account

    def cooldown_values(self, event: Event) -> dict[str, str]:
        return dict(zip(self.cooldown_by, values_of(self.cooldown_by, event), strict=True))

    def job_for(self, event: Event) -> JobAction | None:
        """The job to run, or None if the event's host is not one of the rule's targets."""
        assert isinstance(self.action, JobAction)
        if self.targets is None:
            return self.action
        target = self.targets.get(event.host)
        return None if target is None else self.action.for_target(target)


class RuleSchema(ModelSchema):
    model = Rule

    @pre_load
    def _guard_jobs_by_default(self, spec: dict[str, Any], **_: Any) -> dict[str, Any]:
        return {**JOB_GUARDRAILS, **spec} if names_job(spec) else spec

    @validates_schema
    def _fits_its_action(self, rule: dict[str, Any], **_: Any) -> None:
        if rule["cooldown_by"] and not rule["cooldown"]:
            raise ValidationError("Set a cooldown too, or remove this.", "cooldown_by")
        _check_hold(rule)
        if isinstance(rule["action"], JobAction):
            _check_job_rule(rule["action"], rule)
            return
        if rule["on"] != FIRING and (rule["action"].people or rule["action"].rotas):
            raise ValidationError(
                "Only a firing alert pages people. Those who were paged get its resolve.", "on"
            )
        for name in ONLY_FOR_JOBS:
            if rule[name]:
                raise ValidationError("Only a rule that runs a job can have this.", name)


def names_job(spec: Mapping[str, Any]) -> bool:
    action = spec.get("action")
    return isinstance(action, dict) and action.get("kind") != "notify"


def _check_hold(rule: dict[str, Any]) -> None:
    if rule["hold_for"] and not rule["hold_pages"]:
        raise ValidationError("Set hold_pages too, or remove this.", "hold_for")
    if rule["hold_pages"] and not isinstance(rule["action"], RunbookCall):
        raise ValidationError("Only a rule that runs a runbook can hold pages.", "hold_pages")
    if rule["hold_pages"] and rule["on"] != FIRING:
        raise ValidationError("A resolved alert has no pages to hold.", "hold_pages")


def _check_job_rule(action: JobAction, rule: dict[str, Any]) -> None:
    if rule["verify_within"] and rule["on"] != FIRING:
        raise ValidationError("A resolved alert has no fix to verify.", "verify_within")
    if rule["cooldown_by"] and rule["daily_cap"] is None:
        raise ValidationError(
            "Set a daily cap. With cooldown_by, each new value would otherwise start a job.",
            "daily_cap",
        )
    if isinstance(action, RunbookCall) and rule["daily_cap"] is None:
        raise ValidationError(
            "Set a daily cap. Each new value of a parameter would otherwise start a run.",
            "daily_cap",
        )
    path = "action"
    try:
        if rule["targets"] is None:
            action.check_complete(is_for_rule=True)
        for host, target in (rule["targets"] or {}).items():
            path = f"targets.{host}"
            action.for_target(target)
    except ValidationError as error:
        raise ValidationError(error.messages, path) from None
