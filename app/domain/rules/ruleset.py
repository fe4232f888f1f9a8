"""All the rules of one revision, indexed so that only those that may match are evaluated."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import structlog
from msgspec.structs import replace

from app.domain.events.model import STATUSES, Event
from app.domain.expressions.expression import Errored, Expression
from app.domain.jobs.model import JOB_LABELS
from app.domain.matching.index import Clause, Index, Term
from app.domain.rules.model import Rule
from app.domain.sources.model import GUARDRAIL_SOURCE, JOB_SOURCE

log = structlog.get_logger()

_Entry = tuple[tuple[Rule, Expression], list[Clause]]


class Match(NamedTuple):
    rule: Rule
    # Set when the expression failed. A notify rule then acts anyway, but a job rule does not.
    error: str | None


class RuleSet:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.in_order = sorted(rules, key=lambda rule: (rule.priority, rule.name))
        self.by_name = {rule.name: rule for rule in self.in_order}
        self.has_guarded = any(rule.is_guarded for rule in self.in_order)

    def matching(self, event: Event) -> list[Match]:
        """The rules that match or error, in order, up to the one that stops the rest."""
        matches = []
        for rule, expression in self._by_status[event.status].candidates(event):
            if why_not_for(rule, event) is not None:
                continue
            result = expression.evaluate(event)
            if isinstance(result, Errored):
                matches.append(Match(rule, result.reason))
            elif result:
                matches.append(Match(rule, None))
                if rule.stop and rule.is_live:
                    break
        return matches

    @cached_property
    def _by_status(self) -> dict[str, Index[tuple[Rule, Expression]]]:
        entries: dict[str, list[_Entry]] = {status: [] for status in STATUSES}
        for rule in self.in_order:
            if not isinstance(expression := rule.compiled, Expression):
                log.error("rule left out", rule=rule.name, problem=str(expression))
            elif rule.enabled:
                from_sources = tuple(Term("source", source) for source in rule.sources)
                entries[rule.on].append(((rule, expression), [*expression.clauses, from_sources]))
        return {status: Index(listed) for status, listed in entries.items()}


def why_not_for(rule: Rule, event: Event) -> str | None:
    """Why the rule does not apply to such an event, whatever its expression says."""
    if not rule.enabled:
        return "it is turned off"
    if rule.on != event.status:
        return f"it acts on {rule.on} events"
    if rule.sources and event.source not in rule.sources:
        return f"it takes events only from {', '.join(rule.sources)}"
    if rule.is_guarded and event.source == GUARDRAIL_SOURCE:
        return "a rule with a cooldown or a cap does not apply to guardrail alerts"
    if rule.runs_job and event.source == JOB_SOURCE and event.labels.get("rule") == rule.name:
        return "a rule does not start a job for an alert about its own job"
    if rule.runs_job and event.source == JOB_SOURCE and _needs_inherited_labels(rule, event):
        return "it matches only labels inherited from the original alert; add job to its sources"
    if rule.runs_job and event.source == GUARDRAIL_SOURCE:
        return "guardrail alerts never start a job"
    return None


def _needs_inherited_labels(rule: Rule, event: Event) -> bool:
    """A fix that is meant for an alert must not also run for the failure of another fix."""
    if rule.sources or not isinstance(expression := rule.compiled, Expression):
        return False
    own = {name: value for name, value in event.labels.items() if name in JOB_LABELS}
    return own != event.labels and expression.evaluate(replace(event, labels=own)) is not True
