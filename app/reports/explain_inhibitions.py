"""Why each inhibition did, or did not, hold an event back."""

from app.domain.config.snapshot import Config
from app.domain.events.model import Event, Outcome
from app.domain.expressions.conditions import result_of
from app.domain.matching.fields import reader_of
from app.domain.policies.inhibition import Inhibition
from app.reports.explain_conditions import conditions_of, first_failure
from app.store.db import AnyRow
from app.store.paging import View


def explain_inhibitions(config: Config, row: AnyRow, event: Event) -> list[View]:
    explained = []
    for inhibition in config.inhibitions.in_order:
        conditions = conditions_of(inhibition.target, event)
        is_inhibited = row.outcome == Outcome.INHIBITED
        held = is_inhibited and row.reason.endswith(f"(inhibition {inhibition.name})")
        reason = row.reason if held else _why_not(inhibition, row, event, conditions)
        shown = {"inhibition": inhibition.name, "held": held, "reason": reason}
        explained.append({**shown, "conditions": conditions})
    return explained


def _why_not(inhibition: Inhibition, row: AnyRow, event: Event, conditions: list[View]) -> str:
    if not inhibition.enabled:
        return "it is turned off"
    if result_of(inhibition.target, event) is not True:
        return first_failure(conditions) or "it does not compile"
    if missing := [field for field in inhibition.equal if not reader_of(field)(event)]:
        return f"the event has no {missing[0]}"
    if row.decisions is None and row.outcome != Outcome.DUPLICATE:
        return f"it was not asked: {row.reason}"
    same = f" with the same {', '.join(inhibition.equal)}" if inhibition.equal else ""
    return f"no other alert{same} held it back"
