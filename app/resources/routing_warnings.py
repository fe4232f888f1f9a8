"""Warnings about messages that would not go where they are meant to."""

import re
from collections.abc import Collection, Iterator

from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING
from app.domain.events.severity import CRITICAL, RANK
from app.domain.expressions.conditions import Compiled
from app.domain.expressions.expression import Expression
from app.domain.rules.model import Rule
from app.resources.findings import CONFIGURATION, WARNING, Finding, Setup, warning

_LOOPBACK = re.compile(r"https?://(localhost|127(\.[0-9]+){3}|\[::1\])([:/]|$)")
_TURN_ON = "Turn it on, or choose another channel."
_CLEAR_SEVERITY = "Turn off that channel's min_severity, so that it gets only what is sent to it."


def rule_channels(setup: Setup) -> Iterator[Finding]:
    for rule in setup.config.rules.in_order:
        for name in rule.channels if rule.enabled else ():
            start, channel = f"Rule {rule.name} sends to {name}", ("channel", name)
            if name not in setup.config.enabled_channels:
                yield warning(
                    "rule", rule.name, f"{start}, which is turned off.", _TURN_ON, channel
                )
            elif _gets_at_once(setup.config.channels[name], RANK):
                detail = f"{start}, which already receives every alert."
                yield warning("rule", rule.name, detail, _CLEAR_SEVERITY, channel)


def escalation_steps(setup: Setup) -> Iterator[Finding]:
    config = setup.config
    for name, escalation in config.items_of("escalation").items():
        severities = _severities_matched_by(escalation.compiled)
        for number, step in enumerate(escalation.steps if escalation.enabled else (), start=1):
            for target in step.channels:
                start = f"Step {number} of escalation {name} sends to {target}"
                if target not in config.enabled_channels:
                    detail, remedy = f"{start}, which is turned off.", _TURN_ON
                elif _gets_at_once(config.channels[target], severities, escalation.when):
                    detail = (
                        f"{start}, which already gets those alerts at once, so it adds nothing."
                    )
                    remedy = _CLEAR_SEVERITY
                else:
                    continue
                yield warning("escalation", name, detail, remedy, ("channel", target))


def fallbacks(setup: Setup) -> Iterator[Finding]:
    enabled = setup.config.enabled_channels
    for name, channel in enabled.items():
        if channel.fallback is not None and channel.fallback not in enabled:
            detail = f"Channel {name} has the fallback {channel.fallback}, which is turned off."
            yield warning("channel", name, detail, _TURN_ON, ("channel", channel.fallback))


def alerts_that_reach_no_one(setup: Setup) -> Iterator[Finding]:
    config = setup.config
    if not config.enabled_channels:
        detail = "No channel is enabled, so no one is notified."
        yield Finding(CONFIGURATION, WARNING, detail, "Add one, or turn one on.", "channel")
    elif not config.router.unconditional[CRITICAL] and not _has_catch_all(config):
        detail = (
            "No channel receives every critical alert, so a rule that reaches its cap"
            " or a missing watchdog may notify no one."
        )
        remedy = "Give a channel a min_severity and no condition."
        yield Finding(CONFIGURATION, WARNING, detail, remedy, "channel")


def approvals_that_reach_no_one(setup: Setup) -> Iterator[Finding]:
    for rule in () if setup.config.approval_channels else _rules_with_approvals(setup.config):
        detail = f"Rule {rule.name} needs approvals, but no channel gets them."
        yield warning("rule", rule.name, detail, "Turn on approvals for a channel.")


def links_that_no_phone_opens(setup: Setup) -> Iterator[Finding]:
    config = setup.config
    uses = {
        "Acknowledge": any(person.contacts for person in config.roster.people.values()),
        "Approval": any(_rules_with_approvals(config)),
    }
    links = " and ".join(name for name, is_used in uses.items() if is_used).capitalize()
    if links and _LOOPBACK.match(setup.public_url):
        detail = f"{links} links will open only on this machine."
        remedy = "Set TOCSIN_PUBLIC_URL, or start Tocsin with --lan."
        yield Finding(CONFIGURATION, WARNING, detail, remedy)


def _rules_with_approvals(config: Config) -> Iterator[Rule]:
    for rule in config.rules.in_order:
        runbook = config.runbooks.get(rule.runbook or "")
        steps = runbook.steps_by_path.values() if runbook else ()
        if rule.enabled and (rule.needs_approval or any(step.needs_approval for step in steps)):
            yield rule


def _gets_at_once(channel: Channel, severities: Collection[str], when: str | None = None) -> bool:
    """Whether its own settings give it every alert of these severities that meets `when`."""
    is_unfiltered = channel.when in (None, "true", when)
    return is_unfiltered and bool(severities) and all(map(channel.accepts_severity, severities))


def _severities_matched_by(condition: Compiled) -> set[str]:
    severities = set(RANK)
    for clause in condition.clauses if isinstance(condition, Expression) else ():
        if all(term.field == "severity" and not term.is_pattern for term in clause):
            severities &= {term.text for term in clause}
    return severities


def _takes_criticals(when: str) -> bool:
    return "".join(when.split()).replace('"', "'") in ("true", "event.severity=='critical'")


def _has_catch_all(config: Config) -> bool:
    has_escalation = any(
        one.enabled and any(not step.after for step in one.steps) and _takes_criticals(one.when)
        for one in config.items_of("escalation").values()
    )
    return has_escalation or any(
        _takes_criticals(rule.when) and not (rule.runs_job or rule.sources or rule.is_guarded)
        for rule in config.rules.in_order
        if rule.enabled and rule.is_live and rule.on == FIRING
    )
