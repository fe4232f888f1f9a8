"""Applying the rules that match an event, each within its own guardrails."""

from dataclasses import dataclass, field
from datetime import datetime

from app.alerts.model import OWED_AGAIN, Alert
from app.events.model import FIRING, Cause, Event, Outcome, dedup_key
from app.events.severity import CRITICAL, RANK
from app.pipeline.fold import Fold
from app.pipeline.model import Input, input_of
from app.rules.decision import Decision
from app.rules.guardrails import CAP_WINDOW, Answer, Budget, ask_guardrails, notice_account
from app.rules.model import Rule
from app.rules.ruleset import GUARDRAIL_SOURCE

_NO_FIRES = Budget()


@dataclass
class Ruling:
    """What the rules, together, made of one event."""

    decisions: list[Decision] = field(default_factory=list)
    channels: list[str] = field(default_factory=list)
    has_acted: bool = False
    # The live rules that a guardrail held back, and when the first of them may act.
    withheld: list[Decision] = field(default_factory=list)
    lifts_at: datetime | None = None

    def outranking(self, outcome: Outcome, reason: str) -> tuple[Outcome, str]:
        """The event's outcome and reason: a withheld action is the more important news."""
        for refusal in (Outcome.CAPPED, Outcome.COOLDOWN):
            for decision in self.withheld:
                if decision.outcome is refusal:
                    return refusal, decision.reason
        return outcome, reason


def apply_rules(fold: Fold, item: Input, alert: Alert) -> Ruling:
    ruling = Ruling()
    for rule, error in item.matches(fold.config.rules):
        outcome, reason, answers = _apply(fold, rule, item.event, alert, ruling)
        decision = Decision(
            rule=rule.name,
            mode=rule.mode,
            action=rule.action.kind,
            matched=error is None,
            error=error,
            outcome=outcome,
            reason=reason if rule.is_live else f"shadow: {reason}",
            guardrails=answers,
        )
        ruling.decisions.append(decision)
        if rule.is_live and answers and (lifts_at := answers[-1].lifts_at):
            ruling.withheld.append(decision)
            ruling.lifts_at = min(lifts_at, ruling.lifts_at or lifts_at)
    return ruling


def _apply(
    fold: Fold, rule: Rule, event: Event, alert: Alert, ruling: Ruling
) -> tuple[Outcome, str, list[Answer]]:
    rank = RANK[event.severity]
    if event.status == FIRING and alert.acted.get(rule.account, OWED_AGAIN) >= rank:
        return Outcome.RECORDED, "it has already acted on this episode", []

    budget = fold.state.budgets[rule.account] if rule.is_guarded else _NO_FIRES
    answers, refusal = ask_guardrails(rule, budget, fold.now)
    if refusal is not None:
        if refusal is Outcome.CAPPED and rule.is_live:
            _page_about_cap(fold, rule, answers[-1].reason)
        return refusal, answers[-1].reason, answers

    channels = [name for name in rule.action.channels if name in fold.config.enabled_channels]
    if not channels:
        return Outcome.RECORDED, "its channels are turned off", answers
    if rule.is_guarded:
        fold.spend(rule.account)
    alert.acted[rule.account] = rank
    ruling.has_acted = True
    if not rule.is_live:
        return Outcome.NOTIFIED, f"would send to {', '.join(channels)}", answers
    ruling.channels += channels
    return Outcome.NOTIFIED, f"sends to {', '.join(channels)}", answers


def _page_about_cap(fold: Fold, rule: Rule, reason: str) -> None:
    """Once in each rolling window, so that a flood cannot become a storm of pages."""
    last = fold.state.budgets[notice_account(rule)].nth_last(1)
    if last is not None and fold.now - last < CAP_WINDOW:
        return
    fold.spend(notice_account(rule))
    event = Event(
        source=GUARDRAIL_SOURCE,
        kind="daily-cap",
        name="DailyCapReached",
        status=FIRING,
        severity=CRITICAL,
        # A key that no one has used, so it needs neither a lock nor any stored state.
        fingerprint=f"{rule.name} {fold.now.isoformat()}",
        summary=reason,
        labels={"rule": rule.name},
        one_shot=True,
    )
    fold.raised.append(input_of(Cause.RECEIVED, dedup_key(event), event))
