"""Warnings about a rule that is valid, but probably does not do what was meant."""

from collections.abc import Iterator

from app.domain.config.snapshot import Config
from app.domain.events.severity import INFO, RANK
from app.domain.expressions.expression import Expression
from app.domain.rules.model import Rule


def warnings_about(rule: Rule, config: Config) -> list[str]:
    if not isinstance(rule.compiled, Expression):
        return [f"Rule {rule.name} no longer compiles, and is left out: {rule.compiled}"]
    if not rule.enabled:
        return []
    problems = [*_never_matches(rule, rule.compiled), *_redundant_channels(rule, config)]
    if rule.needs_approval and not config.approval_channels:
        problems.append("needs approvals, but no channel gets them. Set approvals on one.")
    return [f"Rule {rule.name} {problem}" for problem in problems]


def _never_matches(rule: Rule, expression: Expression) -> Iterator[str]:
    for clause in expression.clauses:
        values = {term.text for term in clause}
        fields = {None if term.is_pattern else term.field for term in clause}
        if fields == {"severity"} and values.isdisjoint(RANK):
            yield (
                "can never match: severity is critical, warning or info."
                " The sender's original value is in event.labels.severity."
            )
        if fields == {"status"} and rule.on not in values:
            yield f"can never match: it sees only {rule.on} events. Change its `on`."


def _redundant_channels(rule: Rule, config: Config) -> Iterator[str]:
    for name in rule.channels:
        channel = config.enabled_channels.get(name)
        if channel is None:
            yield f"sends to {name}, which is turned off."
        elif channel.accepts_severity(INFO) and channel.when is None:
            yield (
                f"sends to {name}, which already receives every alert."
                " Set that channel's min_severity to null to let rules choose."
            )
