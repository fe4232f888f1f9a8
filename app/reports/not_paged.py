"""Why no step chose a person, under the configuration as it was when the alert was decided."""

from collections.abc import Iterator, Sequence

from sqlalchemy import select

from app.alerts.events import find_event
from app.base.durations import format_duration
from app.domain.config.snapshot import Config
from app.domain.events.model import ANNOUNCING, Event, Outcome, describe_paged_with, event_from
from app.domain.expressions.conditions import result_of
from app.domain.policies.escalation import Escalation
from app.domain.policies.plan import PERSON, ROTA, Plan, PlannedStep
from app.reports.explanation import conditions_of, explain_rules, first_failure
from app.store.rows import AlertRow
from app.store.runtime import UnitOfWork
from app.store.tables.events import events

_HELD = (Outcome.SILENCED, Outcome.INHIBITED)


def why_no_step_found(
    work: UnitOfWork, alert: AlertRow, person: str, fired: Sequence[str]
) -> list[str]:
    """`fired` names the steps that have fired. Their own records say whom they chose instead."""
    firings = select(events.c.id).where(
        events.c.alert_id == alert.id,
        events.c.cause.in_(ANNOUNCING),
        events.c.outcome.not_in((Outcome.DUPLICATE, Outcome.STALE)),
        events.c.body["status"].as_string() == "firing",
    )
    event_id = work.execute(firings.order_by(events.c.id.desc()).limit(1)).scalar()
    if event_id is None:
        return ["The alert's events are older than the retention period, and were deleted."]
    row = find_event(work, event_id)
    config, event = work.runtime.configs.as_it_was(work, row.revision), event_from(row.body)
    if event.paged_with is not None:
        return [f"{describe_paged_with(event.paged_with).capitalize()}."]
    obstacle = f"the alert was {row.reason}" if row.outcome in _HELD else _what_stopped(alert, work)
    reasons: list[str] = []
    is_named = False
    for escalation in config.items_of("escalation").values():
        if steps := _steps_with(config, escalation.plan, person):
            is_named = True
            reasons += _about_escalation(escalation, steps, event, fired, obstacle)
    rules = {rule.name for rule in config.rules.in_order if _steps_with(config, rule.plan, person)}
    for one in explain_rules(config, row, event) if rules else ():
        if one["rule"] in rules and f"rule {one['rule']}" not in fired:
            reasons.append(f"Rule {one['rule']} paged no one: {one['reason']}.")
    if not is_named and not rules:
        return [f"At that time, no escalation or rule named {person}, or a rota with {person}."]
    return reasons


def _steps_with(config: Config, plan: Plan | None, person: str) -> list[PlannedStep]:
    rotas = {timetable.rota.name for timetable in config.roster.timetables_with(person)}
    return [
        step
        for step in (plan.steps if plan else ())
        if person in step.names(PERSON) or rotas.intersection(step.names(ROTA))
    ]


def _about_escalation(
    escalation: Escalation,
    steps: Sequence[PlannedStep],
    event: Event,
    fired: Sequence[str],
    obstacle: str,
) -> Iterator[str]:
    name = escalation.name
    if not escalation.enabled:
        yield f"Escalation {name} was turned off."
    elif result_of(escalation.compiled, event) is False:
        why = first_failure(conditions_of(escalation.compiled, event)) or "false"
        yield f"Escalation {name} did not apply. Its condition was {why}."
    else:
        for step in steps:
            if f"{escalation.owner}, step {step.number}" not in fired:
                after = format_duration(step.after)
                yield f"Escalation {name} did not reach step {step.number} ({after}): {obstacle}."


def _what_stopped(alert: AlertRow, work: UnitOfWork) -> str:
    if alert.acknowledged_by is not None:
        return f"{alert.acknowledged_by} acknowledged the alert first"
    if alert.ending is not None:
        return f"the alert ended first ({alert.ending})"
    if alert.hold is not None and alert.hold["ending"] is None:
        return f"its pages wait for {alert.hold['waits_for']}"
    if alert.inhibited_by is not None:
        return f"alert {alert.inhibited_by} inhibits this one"
    event = event_from(alert.body)
    if work.config().silence_for(event, work.now(), alert.id, alert.flap_id):
        return "the alert is silenced"
    if event.rules_only and not alert.told:
        return "an alert with severity none escalates only after a rule has sent it"
    return "its time has not come, and someone else is on call then"
