"""All the rules of one revision, indexed so that an event meets only those it could match."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import structlog

from app.events.model import STATUSES, Event
from app.expressions.environment import Subject
from app.expressions.expression import Errored, Expression
from app.matching.index import Index, Term
from app.rules.model import Rule

log = structlog.get_logger()

# The source of the alert that says a cap was reached.
GUARDRAIL_SOURCE = "guardrail"

_Indexes = dict[str, Index[tuple[Rule, Expression]]]


class Match(NamedTuple):
    rule: Rule
    # Set when the expression could not say. The message then goes, in case it was meant to.
    error: str | None


class RuleSet:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.in_order = sorted(rules, key=lambda rule: (rule.priority, rule.name))
        self.has_guarded = any(rule.is_guarded for rule in self.in_order)

    def matching(self, event: Event) -> list[Match]:
        """The rules that match or error, in order, up to the one that stops the rest."""
        matches = []
        subject = Subject(event)
        for rule, expression in self._all[event.status].candidates(event):
            if why_not_for(rule, event) is not None:
                continue
            result = expression.evaluate(subject)
            if isinstance(result, Errored):
                matches.append(Match(rule, result.reason))
            elif result:
                matches.append(Match(rule, None))
                if rule.stop and rule.is_live:
                    break
        return matches

    def may_need_budget(self, event: Event) -> bool:
        """A cheap test that spares most events from being matched before their key is locked."""
        return bool(self._guarded[event.status].candidates(event))

    @cached_property
    def _all(self) -> _Indexes:
        for rule in self.in_order:
            if not isinstance(rule.compiled, Expression):
                log.error("rule left out", rule=rule.name, problem=str(rule.compiled))
        return _indexed(self.in_order)

    @cached_property
    def _guarded(self) -> _Indexes:
        return _indexed([rule for rule in self.in_order if rule.is_guarded])


def why_not_for(rule: Rule, event: Event) -> str | None:
    """Why the rule does not apply to such an event, whatever its expression says."""
    if not rule.enabled:
        return "it is turned off"
    if rule.on != event.status:
        return f"it acts on {rule.on} events"
    if rule.sources and event.source not in rule.sources:
        return f"it takes events only from {', '.join(rule.sources)}"
    if rule.is_guarded and event.source == GUARDRAIL_SOURCE:
        return "a guardrail's own page is never subject to a guardrail"
    return None


def _indexed(rules: list[Rule]) -> _Indexes:
    return {
        status: Index(
            [
                ((rule, expression), [*expression.clauses, _from_sources(rule)])
                for rule in rules
                if rule.enabled
                and rule.on == status
                and isinstance(expression := rule.compiled, Expression)
            ]
        )
        for status in STATUSES
    }


def _from_sources(rule: Rule) -> tuple[Term, ...]:
    return tuple(Term("source", source) for source in rule.sources)
