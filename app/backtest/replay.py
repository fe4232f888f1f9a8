"""Recorded events, decided again under one configuration."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from app.backtest.history import History, Recorded
from app.backtest.simulator import Simulator
from app.decide.model import Changes, EventRow, Input
from app.decide.stale_firings import NO_RESOLVE_FOLLOWED
from app.domain.config.snapshot import Config
from app.domain.events.model import Cause, Outcome, decode_event
from app.domain.jobs.model import JobSummary
from app.domain.jobs.states import JobState, Verification
from app.domain.messages.model import DeliveryKind
from app.domain.rules.decision import rule_that_chose
from app.domain.sources.model import GUARDRAIL_SOURCE
from app.store.db import AnyRow

PAGE, JOB = "page", "job"
# A sweep comes to a timer within this time.
USUAL_LAG = timedelta(seconds=5)

# Older events have the second wording.
_NAMING_CHANNELS = ("queued for", "sent to")
_NEVER = datetime.max.replace(tzinfo=UTC)


class Effect(NamedTuple):
    """A page or a job. Two with the same `what` are the same one, perhaps at another time."""

    what: tuple[str, str, str, datetime]
    at: datetime
    rule: str | None
    # The event that caused it.
    body: bytes


class Replay:
    def __init__(self, config: Config, history: History, start: datetime) -> None:
        self._history = history
        # A resend that renews an alert leaves no event, so recorded expiries are replayed instead.
        self._simulator = Simulator(
            config,
            start,
            expires=lambda alert: alert.source == GUARDRAIL_SOURCE,
            progress_job=self._progress_job,
        )
        self._real_jobs: dict[int, list[AnyRow]] = {}
        self.effects: list[Effect] = []

    def run_timers(self, until: datetime) -> None:
        for changes in self._simulator.run_timers(until, USUAL_LAG):
            self._note(changes)

    def reach_cap(self, row: Recorded) -> None:
        """A review that only finds a cap reached leaves no event but this page."""
        if row.key not in self._simulator.state.alerts:
            self._review(self._simulator.state.alerts, row.received_at)

    def receive(self, rows: Sequence[Recorded], inputs: Sequence[Input]) -> Changes:
        # A resend is decided afresh once anything has been saved, even a silence.
        self._simulator.config.revision = rows[0].revision
        changes = self._simulator.decide(inputs, rows[0].received_at)
        self._note(changes)
        if changes.jobs:
            ids = {one.id: row.id for one, row in zip(changes.receipts, rows, strict=True) if one}
            self._link_jobs(changes, ids)
        return changes

    def follow_up(self, row: Recorded) -> Changes:
        """What a person or a sweep really did, if it applies here too."""
        alert = self._simulator.state.alerts.get(row.key)
        if alert is None:
            if row.cause is not Cause.REVIEWED or not row.reason.startswith(NO_RESOLVE_FOLLOWED):
                return Changes()
            # The stale firing itself may be from before the period.
            firing = Input(Cause.RECEIVED, row.key, decode_event(row.body), bytes(row.body))
            return self.receive([row], [firing])
        if row.cause is Cause.EXPIRED:
            alert.expires_at = row.received_at
        elif row.cause is Cause.ESCALATED:
            # A review that only set its timers again left no event.
            self._review([row.key], row.received_at)
        elif row.cause is Cause.REVIEWED and (alert.escalate_at or _NEVER) < row.received_at:
            # An escalation that found the alert held left no event, and asked for this review.
            alert.owed_revision = row.revision
        # The reason of a rerouting begins with the channel that was failing.
        by = row.reason.partition(" ")[0]
        changes = self._simulator.follow_up(row.cause, row.key, row.received_at, by)
        self._note(changes)
        self._link_jobs(changes, {changes.events[0].id: row.id} if changes.events else {})
        return changes

    def _review(self, keys: Iterable[str], now: datetime) -> None:
        for changes in self._simulator.review_what_is_due(keys, now):
            self._note(changes)

    def _link_jobs(self, changes: Changes, recorded_ids: dict[int | None, int]) -> None:
        for job in changes.jobs:
            origin = recorded_ids.get(job.origin.event_id, 0), str(job.origin.rule)
            self._real_jobs[job.id] = self._history.jobs.get(origin, [])

    def _note(self, changes: Changes) -> None:
        if not changes.deliveries and not changes.jobs:
            return
        rows = {row.id: row for row in changes.events}
        rules = self._simulator.config.items_of("rule")
        for delivery in changes.deliveries:
            if delivery.kind is not DeliveryKind.RESOLVED:
                row = rows[delivery.event_id or 0]
                chooser = rule_that_chose(delivery.channel, row.decisions or (), rules)
                self._add(PAGE, delivery.channel, chooser, row, changes)
        for job in changes.jobs:
            rule = str(job.origin.rule)
            self._add(JOB, rule, rule, rows[job.origin.event_id or 0], changes)

    def _add(
        self, sort: str, target: str, rule: str | None, row: EventRow, changes: Changes
    ) -> None:
        alert_id = row.alert_id or 0
        episode = (changes.opened.get(alert_id) or changes.changed[alert_id]).fired_at
        what = (sort, target, row.key, episode)
        self.effects.append(Effect(what, row.received_at, rule, changes.bodies[row.id]))

    def _progress_job(self, note: JobSummary, now: datetime) -> None:
        """A job that really ran fares as it did. Any other is taken to succeed at once."""
        if not note.is_under_way:
            return
        real = [job for job in self._real_jobs.get(note.id, ()) if job.created_at <= now]
        if not real:
            note.state = JobState.SUCCEEDED
            return
        job = real[-1]
        note.state = _state_at(job, now)
        note.has_started = job.started_at is not None and job.started_at <= now
        if note.state is JobState.AWAITING_APPROVAL:
            note.expires_at = note.expires_at or job.created_at + job.approval_ttl
        is_verified = job.verification is not None and note.state is JobState.SUCCEEDED
        is_verifying = is_verified and now < job.finished_at + job.verify_within
        note.verification = Verification.PENDING if is_verifying else None
        note.bar = None if note.is_under_way else job.bar


def _state_at(job: AnyRow, now: datetime) -> JobState:
    def has_come(moment: datetime | None) -> bool:
        return moment is not None and moment <= now

    if has_come(job.finished_at):
        return JobState(job.state)
    if has_come(job.started_at):
        return JobState.RUNNING
    is_waiting = job.is_gated and not has_come(job.decided_at)
    return JobState.AWAITING_APPROVAL if is_waiting else JobState.QUEUED


def matches_record(row: Recorded, decided: EventRow | None) -> bool:
    """Other reasons hold ids and counts, which a replay draws for itself."""
    if decided is None or decided.outcome is not row.outcome:
        return False
    names_channels = row.outcome is Outcome.NOTIFIED and row.reason.startswith(_NAMING_CHANNELS)
    return not names_channels or decided.reason.split()[2:] == row.reason.split()[2:]
