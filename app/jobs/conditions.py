"""The conditions for starting a job. Nothing here reads a clock or the database."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property

from app.base.clock import format_moment
from app.domain.alerts.listening import Listening
from app.domain.config.snapshot import Config
from app.domain.events.model import Event, event_from
from app.domain.jobs.action import JobAction
from app.domain.jobs.approval import ApprovalState
from app.domain.jobs.code_sources import CodeSource
from app.domain.jobs.model import Origin, Pause
from app.domain.jobs.schedule import Schedule
from app.domain.policies.inhibitors import Inhibitor
from app.domain.rules import guardrails
from app.domain.rules.guardrails import Budget
from app.domain.rules.model import Rule
from app.domain.runbooks.parameters import DoesNotFit
from app.domain.runbooks.progress import ALERT_ENDED, why_edited
from app.domain.runbooks.run import PlannedStep, RunPlan

# The counter behind the hourly limit, which all rules share.
ALL_RULES = "(all rules)"
LIMIT_WINDOW = timedelta(hours=1)


class Condition(StrEnum):
    READABLE = "readable"
    RUN = "run"
    ALERT_OPEN = "alert_open"
    UNACKNOWLEDGED = "unacknowledged"
    APPROVAL_IN_TIME = "approval_in_time"
    DEFINITION = "definition"
    PAUSE = "pause"
    ALERT_CURRENT = "alert_current"
    SILENCE = "silence"
    INHIBITION = "inhibition"
    COOLDOWN = "cooldown"
    DAILY_CAP = "daily_cap"
    HOURLY_LIMIT = "hourly_limit"
    KEY = "key"
    APPROVAL = "approval"


@dataclass(frozen=True)
class Refusal:
    condition: Condition
    reason: str
    # If true the job is cancelled, and if false it waits.
    is_final: bool = False


@dataclass(frozen=True, kw_only=True)
class RunOfStep:
    plan: RunPlan
    is_gated: bool
    # Whether a person approved the run, or one of its steps.
    is_approved: bool
    stop_reason: str | None
    # Set if the step is marked `always`, and an earlier one has started.
    tidying_step: PlannedStep | None


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A job that has not started, with the current state of its alert and approval.

    A step has the origin and the alert of its run.
    """

    action: JobAction
    origin: Origin
    is_gated: bool
    is_planning: bool
    # Its workspace or project, as the job would use it.
    code_source: CodeSource | None
    # The event that its alert shows, or else the event that it was started for.
    event: Event | None
    # A duplicate does not change what its alert shows, but may have another severity or labels.
    latest_duplicate: Event | None
    alert_id: int | None
    has_alert_ended: bool
    # None if it does not depend on an alert that fires.
    alert_seen_at: datetime | None
    alert_expires_at: datetime | None
    is_acknowledged: bool
    inhibitor: Inhibitor | None
    approval: ApprovalState | None
    approval_expires_at: datetime | None
    # When a person last approved it, or any part of its run.
    approved_at: datetime | None
    # The job that holds its key.
    key_holder: int | None
    run: RunOfStep | None = None

    @cached_property
    def is_automatic(self) -> bool:
        return self.origin.person is None

    @property
    def is_guarded(self) -> bool:
        """Whether the pause and its rule's limits apply. A person may act through a rule."""
        return self.is_automatic or self.origin.cooldown_account is not None

    @property
    def whole_action(self) -> JobAction:
        """What its rule or a person asked for. For a step, that is its run."""
        return self.run.plan if self.run else self.action


@dataclass(frozen=True, kw_only=True)
class Situation:
    config: Config
    now: datetime
    pause: Pause | None
    listening: Listening
    jobs_per_hour: int
    # Reads a counter's starts, given its name and how many starts to look back.
    starts: Callable[[str, int], Budget]


def refusals_of(job: Candidate, situation: Situation) -> Iterator[Refusal]:
    """Every condition that does not hold. Those that cancel come before those that delay."""
    yield from _no_longer_wanted(job, situation)
    if unreadable := _unreadable(job, situation.config):
        # Until it is fixed, Tocsin cannot tell what the configuration allows.
        yield Refusal(Condition.READABLE, unreadable)
    if reason := why_outdated(job, situation.config):
        yield Refusal(Condition.DEFINITION, reason, is_final=True)
    if job.is_guarded and situation.pause:
        yield Refusal(Condition.PAUSE, situation.pause.describe(situation.now))
    yield from _may_be_over(job, situation)
    yield from _silenced_or_inhibited(job, situation)
    # A run counts once, when it starts.
    if job.is_guarded and job.origin.rule is not None and job.run is None:
        yield from _over_limits(job, situation)
    if job.key_holder is not None:
        yield Refusal(
            Condition.KEY,
            f"job {job.key_holder} may still be running the same thing",
        )
    if job.is_gated and job.approval is not ApprovalState.APPROVED:
        yield Refusal(Condition.APPROVAL, "it has not been approved")


def why_outdated(job: Candidate, config: Config) -> str | None:
    """Why the configuration no longer asks for this job. None while that cannot be told."""
    return None if _unreadable(job, config) else _outdated(job, config)


def accounts_of_start(job: Candidate, config: Config) -> set[str]:
    """The counters that this start adds to. A plan and its apply count once for their rule."""
    rule = _rule_of(job, config)
    if not job.is_guarded or job.run is not None or rule is None or job.event is None:
        return set()
    own = () if job.is_planning else (rule.account, rule.cooldown_account(job.event))
    return {ALL_RULES, *own}


def hourly_limit_lifts_at(starts: Budget, limit: int, now: datetime) -> datetime | None:
    """None if the limit is not reached."""
    oldest = starts.nth_last(limit)
    return oldest + LIMIT_WINDOW if oldest is not None and now < oldest + LIMIT_WINDOW else None


def rule_objection(rule: Rule, action: JobAction, event: Event, *, is_gated: bool) -> str | None:
    """Why the rule, as it is now, would not create this job."""
    if not rule.enabled:
        return "its rule was turned off"
    if not (rule.is_live and rule.runs_job):
        return "its rule no longer runs jobs"
    wanted = action.call if isinstance(action, RunPlan) else action
    if rule.job_for(event) != wanted:
        return "its rule now runs something else"
    if rule.require_approval and not (is_gated or action.needs_plan):
        return "its rule now requires an approval"
    return None


def schedule_objection(
    schedule: Schedule, action: JobAction, *, is_gated: bool, is_automatic: bool
) -> str | None:
    # A person may run a schedule that is turned off.
    if is_automatic and not schedule.enabled:
        return "its schedule was turned off"
    if schedule.action != action:
        return "its schedule now runs something else"
    if schedule.require_approval and not (is_gated or action.needs_plan):
        return "its schedule now requires an approval"
    return None


def _no_longer_wanted(job: Candidate, situation: Situation) -> Iterator[Refusal]:
    if job.run and job.run.stop_reason:
        yield Refusal(Condition.RUN, job.run.stop_reason, is_final=True)
    if job.has_alert_ended:
        yield Refusal(Condition.ALERT_OPEN, ALERT_ENDED, is_final=True)
    # A person has taken over, so only a job that a person started or approved may run.
    is_up_to_a_person = job.is_gated or (job.run is not None and job.run.is_approved)
    if job.is_acknowledged and job.is_automatic and not is_up_to_a_person:
        yield Refusal(Condition.UNACKNOWLEDGED, "its alert was acknowledged", is_final=True)
    expires_at = job.approval_expires_at
    if job.approval is ApprovalState.APPROVED and expires_at and expires_at <= situation.now:
        reason = "it was approved, but its approval expired before it could start"
        yield Refusal(Condition.APPROVAL_IN_TIME, reason, is_final=True)


def _unreadable(job: Candidate, config: Config) -> str | None:
    runbook = job.whole_action.runbook if isinstance(job.whole_action, RunPlan) else None
    its_own = (("schedule", job.origin.schedule), ("runbook", runbook), job.action.code_source)
    for kind, name in sorted(config.unreadable):
        if (kind, name) in its_own or (job.origin.rule and kind in ("rule", "inhibition")):
            return f"the stored {kind} {name} cannot be read"
    return None


def _outdated(job: Candidate, config: Config) -> str | None:
    if (named := job.action.code_source) and config.items_of(named[0]).get(
        named[1]
    ) != job.code_source:
        return f"its {named[0]} was changed"
    if job.run and job.run.tidying_step:
        # Whatever else was edited, what the run has done so far must be tidied up.
        assert job.origin.event is not None
        runbook = config.runbooks.get(job.run.plan.runbook)
        return why_edited(job.run.tidying_step, runbook, event_from(job.origin.event))
    if job.origin.rule is not None:
        return _outdated_by_rule(job, config) or _outdated_by_runbook(job, config)
    if isinstance(job.whole_action, RunPlan):
        return _outdated_by_runbook(job, config)
    if job.origin.schedule is None or job.origin.recheck_of is not None:
        return None
    if (schedule := config.schedules.get(job.origin.schedule)) is None:
        return "its schedule was deleted"
    return schedule_objection(
        schedule, job.action, is_gated=job.is_gated, is_automatic=job.is_automatic
    )


def _outdated_by_rule(job: Candidate, config: Config) -> str | None:
    assert job.event is not None
    if (rule := _rule_of(job, config)) is None:
        return "its rule was deleted"
    is_gated = job.run.is_gated if job.run else job.is_gated
    if reason := rule_objection(rule, job.whole_action, job.event, is_gated=is_gated):
        return reason
    for event in filter(None, (job.event, job.latest_duplicate)):
        if not any(one.rule is rule and not one.error for one in config.rules.matching(event)):
            return "its rule no longer matches its alert"
    return None


def _outdated_by_runbook(job: Candidate, config: Config) -> str | None:
    if not isinstance(plan := job.whole_action, RunPlan):
        return None
    assert job.event is not None
    if (runbook := config.runbooks.get(plan.runbook)) is None:
        return "its runbook was deleted"
    try:
        current = runbook.plan_for(job.event)
    except DoesNotFit as misfit:
        return str(misfit)
    if current.params != plan.params:
        return "its parameters now have other values"
    return None if current == plan else "its runbook was changed"


def _may_be_over(job: Candidate, situation: Situation) -> Iterator[Refusal]:
    if not job.is_automatic or (doubt := _doubt_about_alert(job, situation)) is None:
        return
    began_at, reason = doubt
    # Whoever approved it after that could see for themselves.
    if job.approved_at is None or job.approved_at < began_at:
        yield Refusal(Condition.ALERT_CURRENT, f"its alert may be over: {reason}")


def _doubt_about_alert(job: Candidate, situation: Situation) -> tuple[datetime, str] | None:
    """Since when, and why, Tocsin does not know that the alert still fires."""
    if job.alert_seen_at is None or job.event is None:
        return None
    now, listening = situation.now, situation.listening
    if situation.config.source(job.event.source).resends:
        if not listening.is_on(now):
            return now, "Tocsin cannot receive posts"
        if listening.broke_after(job.alert_seen_at):
            return listening.since, "it has not been sent again since Tocsin was down"
    # An alert stays open past its expiry while Tocsin or its sender is down.
    if job.alert_expires_at and job.alert_expires_at <= now:
        due = format_moment(job.alert_expires_at, now)
        return job.alert_expires_at, f"it was due to expire at {due} UTC, and was not sent again"
    return None


def _silenced_or_inhibited(job: Candidate, situation: Situation) -> Iterator[Refusal]:
    now = situation.now
    if silence := job.event and situation.config.silence_for(job.event, now, job.alert_id):
        until = format_moment(silence.expires_at, now)
        yield Refusal(Condition.SILENCE, f"silence {silence.id} covers its alert until {until} UTC")
    if inhibitor := job.inhibitor:
        reason = (
            f"alert {inhibitor.alert_id} inhibits its alert (inhibition {inhibitor.inhibition})"
        )
        yield Refusal(Condition.INHIBITION, reason)


def _over_limits(job: Candidate, situation: Situation) -> Iterator[Refusal]:
    now, starts, limit = situation.now, situation.starts, situation.jobs_per_hour
    rule = _rule_of(job, situation.config)
    if rule is not None and job.event is not None and not job.is_planning:
        last_start = starts(rule.cooldown_account(job.event), 1)
        cooldown = guardrails.cooldown(rule, job.event, last_start, now)
        if not cooldown.passed:
            yield Refusal(Condition.COOLDOWN, cooldown.reason)
        cap = guardrails.daily_cap(rule, starts(rule.account, rule.daily_cap or 1), now)
        if not cap.passed:
            yield Refusal(Condition.DAILY_CAP, cap.reason)
    if lifts_at := hourly_limit_lifts_at(starts(ALL_RULES, limit), limit, now):
        reason = (
            f"rules have reached their limit of {limit} jobs an hour;"
            f" the next can start at {format_moment(lifts_at, now)} UTC"
        )
        yield Refusal(Condition.HOURLY_LIMIT, reason)


def _rule_of(job: Candidate, config: Config) -> Rule | None:
    return config.rules.by_name.get(job.origin.rule or "")
