"""A rule's cooldown and daily cap.

Each time that a rule acts is a fire. Fires are counted in named accounts, such as one for the
rule's cap and one for each target's cooldown. A budget is one account's recent fires.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta

import msgspec

from app.base.clock import format_moment
from app.base.durations import format_duration
from app.domain.events.model import Event, Outcome
from app.domain.events.severity import RANK
from app.domain.jobs.model import JobSummary
from app.domain.rules.model import Rule

CAP_WINDOW = timedelta(hours=24)
# Below this, a time in minutes is too coarse to say when the cooldown ends.
_SHORT_COOLDOWN = timedelta(minutes=5)
_LONGEST_VALUE_SHOWN = 100


class Fire(msgspec.Struct, gc=False):
    account: str
    number: int
    fired_at: datetime
    event_id: int


class Budget:
    """An account's fires, numbered from 1.

    A cap of N needs only the time of the Nth-last fire, so few of them are loaded.
    """

    def __init__(self, times: dict[int, datetime] | None = None) -> None:
        self._times = times or {}
        self.count = max(self._times, default=0)
        # For a job rule's cooldown: the job that the last fire opened.
        self.last_job: JobSummary | None = None

    def nth_last(self, n: int) -> datetime | None:
        return self._times.get(self.count - n + 1)

    def spend(self, now: datetime) -> int:
        self.count += 1
        self._times[self.count] = now
        return self.count


_NO_FIRES = Budget()


class GuardrailResult(msgspec.Struct, omit_defaults=True, gc=False):
    name: str
    passed: bool
    reason: str
    # For a refusal: when the guardrail will let the rule act again.
    lifts_at: datetime | None = None


def cooldown(rule: Rule, event: Event, budget: Budget, now: datetime) -> GuardrailResult:
    if not rule.cooldown:
        return GuardrailResult("cooldown", True, "no cooldown")
    setting = f"cooldown {format_duration(rule.cooldown)}{_scope_of_cooldown(rule, event)}"
    last = budget.nth_last(1)
    if last is None or now >= last + rule.cooldown:
        return GuardrailResult("cooldown", True, f"{setting}, not running")
    eligible = last + rule.cooldown
    shown = format_moment(eligible, now, with_seconds=rule.cooldown < _SHORT_COOLDOWN)
    reason = f"{setting}, next eligible {shown}"
    return GuardrailResult("cooldown", False, reason, eligible)


def _scope_of_cooldown(rule: Rule, event: Event) -> str:
    if not rule.cooldown_by:
        return ""
    pairs = (
        f"{name.removeprefix('labels.')}={value[:_LONGEST_VALUE_SHOWN] or '(none)'}"
        for name, value in rule.cooldown_values(event).items()
    )
    return f" for {' '.join(pairs)}"


def daily_cap(rule: Rule, budget: Budget, now: datetime) -> GuardrailResult:
    if not rule.daily_cap:
        return GuardrailResult("daily_cap", True, "no daily cap")
    oldest = budget.nth_last(rule.daily_cap)
    if oldest is None or now >= oldest + CAP_WINDOW:
        return GuardrailResult("daily_cap", True, f"daily cap {rule.daily_cap} not reached")
    reason = f"daily cap {rule.daily_cap} reached; rule {rule.name} throttled but still armed"
    return GuardrailResult("daily_cap", False, reason, oldest + CAP_WINDOW)


def ask_guardrails(
    rule: Rule, event: Event, budgets: Mapping[str, Budget], now: datetime, *, is_rise: bool = False
) -> tuple[list[GuardrailResult], Outcome | None]:
    """Each guardrail's answer, up to the first refusal, and that refusal's outcome."""

    def budget(account: str) -> Budget:
        return budgets[account] if rule.is_guarded else _NO_FIRES

    # Silence and dedup have already been checked, and approval comes later.
    cooled = cooldown(rule, event, budget(rule.cooldown_account(event)), now)
    if not cooled.passed and is_rise:
        cooled = GuardrailResult(
            "cooldown", True, "the severity rose, so the cooldown does not apply"
        )
    if (
        not cooled.passed
        and (job := refundable_job(rule, event, budgets, now))
        and job.will_never_start(now)
    ):
        cooled = GuardrailResult(
            "cooldown", True, f"job {job.id} never started, so its cooldown is lifted"
        )
    if not cooled.passed:
        return [cooled], Outcome.COOLDOWN
    capped = daily_cap(rule, budget(rule.account), now)
    return [cooled, capped], None if capped.passed else Outcome.CAPPED


def refundable_job(
    rule: Rule, event: Event, budgets: Mapping[str, Budget], now: datetime
) -> JobSummary | None:
    """The job that started the current cooldown. If it never starts, the cooldown is lifted.

    That happens only once per cooldown period, so that flapping cannot flood the approvers.
    """
    if not (rule.runs_job and rule.cooldown):
        return None
    budget, refunds = budgets[rule.cooldown_account(event)], budgets[refund_account(rule, event)]
    is_running = not cooldown(rule, event, budget, now).passed
    return budget.last_job if is_running and cooldown(rule, event, refunds, now).passed else None


def refund_account(rule: Rule, event: Event) -> str:
    """Counts the times that a cooldown was lifted and the rule acted again."""
    return f"(refunds) {rule.cooldown_account(event)}"


def notice_account(rule: Rule) -> str:
    """Counts the alerts about the rule's cap."""
    return f"{rule.name} (cap notice)"


def accounts_spent(rule: Rule, event: Event) -> dict[str, int]:
    """The accounts that an action counts in, each with how far back its guardrail looks."""
    severities = severities_up_to(event.severity)
    cooldowns = {rule.cooldown_account(event, severity): 1 for severity in severities}
    return cooldowns | {rule.account: rule.daily_cap or 1}


def accounts_of(rule: Rule, event: Event) -> dict[str, int]:
    """The accounts that deciding a guarded rule reads, each with how far back it looks."""
    refunds = {refund_account(rule, event): 1} if rule.runs_job else {}
    return {notice_account(rule): 1, **refunds, **accounts_spent(rule, event)}


def severities_up_to(highest: str) -> list[str]:
    return [severity for severity, rank in RANK.items() if rank <= RANK[highest]]
