"""Why an event had its outcome, under the configuration as it was at the time."""

from typing import TypedDict

from app.access.roles import Actor, Permission
from app.alerts.events import EventView, find_event, present_event
from app.domain.events.model import ANNOUNCING, Outcome, event_from
from app.reports.explain_channels import ChannelExplanation, explain_channels
from app.reports.explain_inhibitions import InhibitionExplanation, explain_inhibitions
from app.reports.explain_rules import RuleExplanation, explain_rules
from app.store.delivery_status import deliveries_of, update_reasons
from app.store.rows import GuardrailAnswer, StoredEventRow
from app.store.runtime import UnitOfWork, transactional

# The checks before any rule: name, outcome if it fails, and reason if it passes.
_CHECKS = (
    ("order", Outcome.STALE, "not older than what is already known"),
    ("silence", Outcome.SILENCED, "not silenced"),
    ("inhibition", Outcome.INHIBITED, "not inhibited by another alert"),
    ("dedup", Outcome.DUPLICATE, "not a duplicate"),
)


class Explanation(TypedDict):
    event: EventView
    outcome: str
    reason: str
    revision: int
    guardrails: list[GuardrailAnswer]
    inhibitions: list[InhibitionExplanation]
    rules: list[RuleExplanation]
    channels: list[ChannelExplanation]


@transactional
def explain_event(work: UnitOfWork, actor: Actor, event_id: int) -> Explanation:
    actor.require(Permission.VIEW)
    row = find_event(work, event_id)
    config = work.runtime.configs.as_it_was(work, row.revision)
    event = event_from(row.body)
    shown = present_event(row)
    update_reasons(work, [shown])
    deliveries = deliveries_of(work, [row.alert_id]).get(row.alert_id, [])
    return {
        "event": shown,
        "outcome": row.outcome,
        "reason": shown["reason"],
        "revision": row.revision,
        "guardrails": _check_results(row),
        "inhibitions": explain_inhibitions(config, row, event),
        "rules": explain_rules(config, row, event),
        "channels": explain_channels(config, row, event, shown["reason"], deliveries),
    }


def _check_results(row: StoredEventRow) -> list[GuardrailAnswer]:
    if row.cause not in ANNOUNCING:
        return []
    answers: list[GuardrailAnswer] = []
    for name, outcome_if_failed, reason_if_passed in _CHECKS:
        if row.outcome == outcome_if_failed:
            return [*answers, {"name": name, "passed": False, "reason": row.reason}]
        answers.append({"name": name, "passed": True, "reason": reason_if_passed})
    return answers
