"""Applies the rules that match an event, each within its own guardrails."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from app.decide.batch import BatchDecision
from app.decide.jobs import (
    Verdict,
    behind_earlier_job,
    earlier_job,
    is_replaced_by_newer_plan,
    open_job,
    plan_of_run,
    update_last_job,
)
from app.decide.model import Input, input_of
from app.decide.paging import begin_again
from app.domain.alerts.flapping import is_flapping
from app.domain.alerts.model import NOT_NOTIFIED, Alert, is_acknowledged
from app.domain.events.model import FIRING, Cause, Event, Outcome, dedup_key, describe_paged_with
from app.domain.events.severity import CRITICAL, RANK
from app.domain.rules.decision import Decision
from app.domain.rules.guardrails import (
    CAP_WINDOW,
    GuardrailResult,
    accounts_spent,
    ask_guardrails,
    notice_account,
    refund_account,
    refundable_job,
    severities_up_to,
)
from app.domain.rules.model import LIVE, Rule
from app.domain.runbooks.parameters import DoesNotFit
from app.domain.runbooks.run import RunPlan
from app.domain.sources.model import GUARDRAIL_SOURCE

# The rank stored for a job rule that has acted. It is above every severity, so the rule acts again
# only after a repeat outside the dedup window has lowered it.
_UNTIL_NEXT_REPEAT = max(RANK.values()) + 1

# An alert in another job's cooldown checks this often whether that job was cancelled.
_REFUND_CHECK_INTERVAL = timedelta(seconds=30)
_EPOCH = datetime.fromtimestamp(0, UTC)

_WHAT_A_JOB_CAP_COUNTS = (
    "The cap counts every job that the rule created in 24 hours, even those that never started."
)

_OUTCOMES_BY_PRIORITY = (
    Outcome.AWAITING_APPROVAL,
    Outcome.QUEUED,
    Outcome.CAPPED,
    Outcome.COOLDOWN,
)


@dataclass
class RuleResults:
    """What all the matching rules did with one event."""

    decisions: list[Decision] = field(default_factory=list)
    channels: list[str] = field(default_factory=list)
    has_acted: bool = False
    # When the first live rule that a guardrail held back may act.
    lifts_at: datetime | None = None
    # Why runbooks of live rules did not run.
    misfits: list[str] = field(default_factory=list)

    def outcome_over(self, outcome: Outcome, reason: str) -> Verdict:
        """The event's outcome and reason. A job or a guardrail's refusal wins over those given."""
        if not self.decisions:
            return outcome, reason
        # They come first, because a reason must end with the channels that it names.
        misfits = "".join(f"{misfit}; " for misfit in self.misfits)
        for higher in _OUTCOMES_BY_PRIORITY:
            for decision in self.decisions:
                if decision.outcome is higher and decision.mode == LIVE:
                    return higher, misfits + decision.reason
        return outcome, misfits + reason


def apply_rules(batch: BatchDecision, item: Input, alert: Alert) -> RuleResults:
    results = RuleResults()
    for rule, error in item.matches(batch.config.rules):
        run = _RuleRun(batch, rule, item, alert, results)
        outcome, reason = run.apply(error)
        decision = Decision(
            rule=rule.name,
            mode=rule.mode,
            action=rule.action.kind,
            matched=error is None,
            error=error,
            outcome=outcome,
            reason=reason if rule.is_live else f"shadow: {reason}",
            guardrails=run.answers,
            job_id=run.job_id,
        )
        results.decisions.append(decision)
    return results


@dataclass(slots=True)
class _RuleRun:
    """One rule, applied to one event."""

    batch: BatchDecision
    rule: Rule
    item: Input
    alert: Alert
    results: RuleResults
    answers: list[GuardrailResult] = field(default_factory=list)
    job_id: int | None = None

    def apply(self, error: str | None) -> Verdict:
        if self.rule.runs_job and error is not None:
            return Outcome.RECORDED, f"it does not match, because {error}"
        is_firing = self.item.event.status == FIRING
        if (
            is_firing
            and self.alert.acted_rank_by_rule.get(self.rule.account, NOT_NOTIFIED) >= self._rank
        ):
            return Outcome.RECORDED, "it has already acted on this alert"
        if is_firing and self.alert.flap_id and (reason := self._why_skip_flap()):
            return Outcome.RECORDED, reason
        return self._run_job() if self.rule.runs_job else self._notify()

    def _why_skip_flap(self) -> str | None:
        alert, now = self.alert, self.batch.now
        if self.rule.runs_job:
            is_taken = is_acknowledged(alert.acknowledged_at, now)
            return f"{alert.acknowledged_by} acknowledged an earlier flap" if is_taken else None
        # A flap that sends nothing must not spend the rule's cooldown or cap.
        ranks = alert.notified_rank_by_channel
        all_know = all(ranks.get(name, NOT_NOTIFIED) >= self._rank for name in self.rule.channels)
        if (plan := self.rule.plan) and not (alert.paging and plan.owner in alert.paging.runs):
            return None
        if all_know and is_flapping(alert.flapping_until, now):
            return "its channels already know that the alert is flapping"
        return None

    @property
    def _rank(self) -> int:
        return _UNTIL_NEXT_REPEAT if self.rule.runs_job else RANK[self.item.event.severity]

    @property
    def _is_rise(self) -> bool:
        """Whether the rule has already sent this alert, but only at a lower severity."""
        event, acted = self.item.event, self.alert.acted_rank_by_rule
        was_sent = event.status == FIRING and self.rule.account in acted
        return was_sent and self.rule.account_for(event.severity) not in acted

    def _notify(self) -> Verdict:
        enabled = self.batch.config.enabled_channels
        channels = [name for name in self.rule.channels if name in enabled]
        plan, event = self.rule.plan, self.item.event
        if not channels and plan is None:
            return Outcome.RECORDED, "its channels are turned off"
        if event.paged_with is not None:
            channels, plan = self.batch.config.router.without_second_page(channels, event), None
            if not channels:
                return Outcome.RECORDED, describe_paged_with(event.paged_with)
        if refusal := self._pass_guardrails():
            return refusal
        targets = ", ".join([*channels, plan.steps[0].describe_targets()] if plan else channels)
        if not self.rule.is_live:
            return Outcome.NOTIFIED, f"would send to {targets}"
        self.results.channels += channels
        if plan is not None:
            begin_again(self.batch, self.alert, plan)
        return Outcome.NOTIFIED, f"sends to {targets}"

    def _run_job(self) -> Verdict:
        batch, rule, event = self.batch, self.rule, self.item.event
        action = rule.job_for(event)
        if action is None:
            return Outcome.RECORDED, f"host {event.host or '(none)'} is not among its targets"
        if rule.runbook is not None:
            try:
                action = plan_of_run(batch, rule.runbook, event)
            except DoesNotFit as misfit:
                reason = f"runbook {rule.runbook} did not run: {misfit}"
                if rule.is_live:
                    self.results.misfits.append(reason)
                return Outcome.RECORDED, reason
        earlier = earlier_job(batch, rule, self.alert) if event.status == FIRING else None
        if earlier is None:
            if refusal := self._pass_guardrails():
                return refusal
        elif is_replaced_by_newer_plan(batch, earlier, action, event):
            # It is still one action, so it spends no more of the budget.
            batch.cancel_job(earlier, "a newer plan replaced it")
            self._mark_acted()
        else:
            self.job_id = earlier.id
            return behind_earlier_job(batch, earlier)
        if not rule.is_live:
            outcome = Outcome.AWAITING_APPROVAL if rule.needs_approval else Outcome.QUEUED
            what = action.title if isinstance(action, RunPlan) else f"a {action.kind} job"
            return outcome, f"would start {what}"
        verdict, approval = open_job(batch, rule, action, self.item, self.alert)
        self.answers.append(approval)
        self.job_id = batch.changes.jobs[-1].id
        return verdict

    def _pass_guardrails(self) -> Verdict | None:
        """Spend the rule's budget, or return the refusal."""
        batch, rule, event = self.batch, self.rule, self.item.event
        update_last_job(batch, rule, event)
        refundable = refundable_job(rule, event, batch.state.budgets, batch.now)
        self.answers, refusal = ask_guardrails(
            rule, event, batch.state.budgets, batch.now, is_rise=self._is_rise
        )
        if refusal is None:
            for account in accounts_spent(rule, event) if rule.is_guarded else ():
                batch.spend(account)
            if refundable is not None:
                batch.spend(refund_account(rule, event))
            self._mark_acted()
            return None
        answer = self.answers[-1]
        if rule.is_live:
            may_be_refunded = refundable is not None and refundable.is_unstarted
            next_refund_check = (
                _next_refund_check(batch.now)
                if may_be_refunded and refusal is Outcome.COOLDOWN
                else None
            )
            times = (answer.lifts_at, next_refund_check, self.results.lifts_at)
            self.results.lifts_at = min(filter(None, times))
            if refusal is Outcome.CAPPED and _raise_cap_alert(batch, rule, answer.reason):
                # Record an event even for a review, to show what caused the cap alert.
                self.results.has_acted = True
        return refusal, answer.reason

    def _mark_acted(self) -> None:
        self.alert.acted_rank_by_rule[self.rule.account] = self._rank
        if self.rule.cooldown:
            # A repeat lowers the ranks, so the keys record the highest severity that was sent.
            for severity in severities_up_to(self.item.event.severity):
                self.alert.acted_rank_by_rule[self.rule.account_for(severity)] = self._rank
        self.results.has_acted = True


def _next_refund_check(now: datetime) -> datetime:
    """Rounded to the half minute, so that a backtest checks at the same times."""
    return now + _REFUND_CHECK_INTERVAL - (now - _EPOCH) % _REFUND_CHECK_INTERVAL


def _raise_cap_alert(batch: BatchDecision, rule: Rule, reason: str) -> bool:
    """Raise DailyCapReached, at most once in 24 hours. Returns whether it did."""
    last = batch.state.budgets[notice_account(rule)].nth_last(1)
    if last is not None and batch.now - last < CAP_WINDOW:
        return False
    batch.spend(notice_account(rule))
    event = Event(
        source=GUARDRAIL_SOURCE,
        kind="daily-cap",
        name="DailyCapReached",
        status=FIRING,
        severity=CRITICAL,
        # A new key each time, so it needs no lock and no stored state.
        fingerprint=f"{rule.name} {batch.now.isoformat()}",
        summary=f"{reason}. {_WHAT_A_JOB_CAP_COUNTS}" if rule.runs_job else reason,
        labels={"rule": rule.name},
        one_shot=True,
    )
    batch.raised.append(input_of(Cause.RECEIVED, dedup_key(event), event))
    return True
