"""Warnings about conditions and numbers that are valid, but cannot do what was meant."""

from collections.abc import Iterator
from functools import lru_cache

from app.base.field_values import values_in
from app.base.spelling import did_you_mean
from app.domain.config.snapshot import Config
from app.domain.events.severity import RANK
from app.domain.expressions.conditions import ConditionField
from app.domain.expressions.expression import Expression
from app.domain.expressions.literals import texts_compared_with
from app.domain.jobs.kinds.shell import Shell
from app.domain.jobs.placeholders import names_in
from app.domain.policies.silence_request import Scope
from app.resources.findings import Finding, Setup, warning


def rules_that_never_match(setup: Setup) -> Iterator[Finding]:
    for kind, name, rule in setup.enabled_items("rule"):
        if not isinstance(rule.compiled, Expression):
            detail = f"Rule {name} no longer compiles, and is left out: {rule.compiled}"
            yield warning(kind, name, detail)
            continue
        for clause in rule.compiled.clauses:
            fields = {None if term.is_pattern else term.field for term in clause}
            if fields == {"status"} and rule.on not in {term.text for term in clause}:
                detail = f"Rule {name} can never match: it sees only {rule.on} events."
                yield warning(kind, name, detail, "Change its `on`.")


def unknown_severities(setup: Setup) -> Iterator[Finding]:
    severities = _severities_by_item(setup.config)
    for kind, name, _ in setup.enabled_items():
        for text in severities[kind, name]:
            if text not in RANK:
                yield warning(
                    kind,
                    name,
                    f"{kind.capitalize()} {name} compares severity with {text!r}, which can never"
                    f" match: severity is critical, warning or info.{did_you_mean(text, RANK)}",
                    "The sender's original value is in event.labels.severity.",
                )


def negative_thresholds(setup: Setup) -> Iterator[Finding]:
    for kind, name, monitor in setup.enabled_items("monitor"):
        if (monitor.threshold or 0) < 0:
            detail = (
                f"Monitor {name} has the threshold {monitor.threshold:g}."
                " Below 0, a monitor fires always, never or too late."
            )
            yield warning(kind, name, detail, "Give it a threshold of 0 or more.")


def unfilled_placeholders(setup: Setup) -> Iterator[Finding]:
    for kind, name, item in setup.enabled_items():
        if isinstance(action := getattr(item, "action", None), Shell):
            targets = list((getattr(item, "targets", None) or {}).values())
            if used := names_in([action.argv, targets]):
                yield warning(
                    kind,
                    name,
                    f"{kind.capitalize()} {name} has {{{{ {used[0]} }}}} in its argv."
                    " Nothing fills it in: the command gets it exactly as written.",
                    "To pass an alert's values to a command, use a runbook's parameters.",
                )


@lru_cache(maxsize=2)
def _severities_by_item(config: Config) -> dict[tuple[str, str], list[str]]:
    return {(kind, name): list(_severities_in(item)) for kind, name, item in config.every_item()}


def _severities_in(item: object) -> Iterator[str]:
    for _, _, condition in values_in(item, ConditionField):
        yield from texts_compared_with("severity", condition)
    for matcher in item.matchers if isinstance(item, Scope) else ():
        if matcher.field == "severity" and matcher.op in ("=", "!="):
            yield matcher.value
