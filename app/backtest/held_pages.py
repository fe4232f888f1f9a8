"""Stands in for the outbox, where pages wait for a runbook, and for the runs that free them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Generic, TypeVar

from app.backtest.simulator import Simulator
from app.base.errors import Invalid
from app.decide.model import Changes
from app.domain.events.model import Cause
from app.domain.jobs.model import NewJob
from app.domain.messages.model import FIRING_KINDS, NewDelivery
from app.domain.runbooks.progress import why_condition_fails
from app.domain.runbooks.run import RunPlan

T = TypeVar("T")


class HeldPages(Generic[T]):
    def __init__(self) -> None:
        self._by_alert: defaultdict[int | None, list[T]] = defaultdict(list)
        # By alert, the channel and person of each page that has not left.
        self._unsent: defaultdict[int | None, set[tuple[str, str]]] = defaultdict(set)

    def keeps(self, message: NewDelivery, item: T) -> bool:
        """Whether the message is held, or follows a page that never left. `item` stands for it."""
        place = message.channel, message.recipient
        if message.held_until is not None:
            self._by_alert[message.alert_id].append(item)
            self._unsent[message.alert_id].add(place)
            return True
        return message.kind not in FIRING_KINDS and place in self._unsent.get(message.alert_id, ())

    def released_by(self, changes: Changes) -> Iterator[tuple[T, datetime]]:
        """Each page that goes now, with its time. Call it after `keeps`."""
        for alert_id in changes.never_paged:
            self._by_alert.pop(alert_id, None)
        for alert_id in changes.released:
            alert = changes.changed.get(alert_id) or changes.opened[alert_id]
            pages = self._by_alert.pop(alert_id, [])
            if alert.hold is not None and alert.acknowledged_at is None:
                self._unsent.pop(alert_id, None)
                yield from ((page, alert.hold.until) for page in pages)


class RunsHoldingPages:
    """In a rule test, a run goes well until a step needs an approval or the test fails it."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._runs: list[NewJob] = []

    def follow(self, happened: Iterable[Changes]) -> list[Changes]:
        new = [job for each in happened for job in each.jobs if isinstance(job.action, RunPlan)]
        self._runs += new
        stuck = (run for run in new if _needs_approval(run) or _has_nothing_to_run(run))
        return [self._release(run) for run in stuck if self._holds(run)]

    def fail(self, rule: str) -> list[Changes]:
        runs = [run for run in self._runs if run.origin.rule == rule and self._holds(run)]
        if not runs:
            raise Invalid("fail", f"No run of rule {rule} holds pages at this point.")
        return [self._release(run) for run in runs]

    def _holds(self, run: NewJob) -> bool:
        alert = self._simulator.state.alerts.get(run.origin.alert_key or "")
        hold = alert.hold if alert else None
        return hold is not None and hold.is_on(self._simulator.now) and run.id in hold.run_ids

    def _release(self, run: NewJob) -> Changes:
        key = str(run.origin.alert_key)
        return self._simulator.follow_up(Cause.RELEASED, key, self._simulator.now)


def _needs_approval(run: NewJob) -> bool:
    assert isinstance(run.action, RunPlan)
    certain = (step for step in run.action.steps if not (step.when or step.on_failure_of))
    return any(step.require_approval for step in certain)


def _has_nothing_to_run(run: NewJob) -> bool:
    assert isinstance(run.action, RunPlan) and run.origin.event is not None
    steps = run.action.main_steps
    return bool(steps) and all(why_condition_fails(step, run.origin.event) for step in steps)
