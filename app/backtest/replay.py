"""Recorded events, decided again under one configuration."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from app.backtest.held_pages import HeldPages
from app.backtest.history import History, Recorded, RecordedJob
from app.backtest.simulator import Simulator
from app.decide.model import Changes, EventRow, Input
from app.decide.paging import not_reached
from app.decide.stale_firings import NO_RESOLVE_FOLLOWED
from app.domain.alerts.model import Alert, Watchdog
from app.domain.config.snapshot import Config
from app.domain.events.model import Cause, Outcome, decode_event
from app.domain.jobs.model import JobSummary
from app.domain.jobs.states import JobState, Verification
from app.domain.messages.model import FIRING_KINDS
from app.domain.messages.people import Unreached
from app.domain.rotas.night import is_night_for
from app.domain.rules.decision import rule_that_chose
from app.domain.sources.model import GUARDRAIL_SOURCE

PAGE, JOB = "page", "job"
# A sweep usually handles a due timer within this time.
USUAL_LAG = timedelta(seconds=5)

# Older events have the second wording.
_NAMING_CHANNELS = ("queued for", "sent to")
_NEVER = datetime.max.replace(tzinfo=UTC)


class Effect(NamedTuple):
    """A page or a job. Two with the same `what` are the same one, perhaps at another time."""

    # PAGE or JOB, the channel or rule, the person if any, the alert's key, and when it fired.
    what: tuple[str, str, str, str, datetime]
    at: datetime
    rule: str | None
    # The event that caused it.
    body: bytes
    is_at_night: bool = False


class Replay:
    def __init__(
        self, config: Config, history: History, start: datetime, repeated_for: frozenset[str]
    ) -> None:
        """Repeats that left no event are guessed for alerts that match a rule in `repeated_for`."""
        self._history = history
        self._repeated_for = repeated_for
        # A resend that renews an alert leaves no event, so recorded expiries are replayed instead.
        self._simulator = Simulator(
            config,
            start,
            expires=lambda alert: alert.source == GUARDRAIL_SOURCE,
            progress_job=self._progress_job,
        )
        self._real_jobs: dict[int, list[RecordedJob]] = {}
        self._held = HeldPages[Effect]()
        # The keys whose dedup window began with a guessed repeat.
        self._guessed: set[str] = set()
        self.effects: list[Effect] = []

    def run_timers(self, until: datetime) -> None:
        for changes in self._simulator.run_timers(until, USUAL_LAG):
            self._guessed.update(alert.key for alert in changes.repeated.values())
            self._add_effects(changes)

    def reach_cap(self, row: Recorded) -> None:
        """A review that only finds a cap reached records no event except the cap alert."""
        if row.key not in self._simulator.state.alerts:
            self._review(self._simulator.state.alerts, row.received_at)

    def receive(self, rows: Sequence[Recorded], inputs: Sequence[Input]) -> Changes:
        # A resend is decided again after any change of revision, even a new silence.
        self._simulator.config.revision = rows[0].revision
        for row in rows:
            self._prepare_post(row)
        changes = self._simulator.decide(inputs, rows[0].received_at)
        self._add_effects(changes)
        if changes.jobs:
            ids = {one.id: row.id for one, row in zip(changes.receipts, rows, strict=True) if one}
            self._link_jobs(changes, ids)
        return changes

    def follow_up(self, row: Recorded) -> Changes:
        """Repeat what a person or a sweep really did, if it applies in this replay too."""
        alert = self._simulator.state.alerts.get(row.key)
        if alert is None and row.reason.startswith(NO_RESOLVE_FOLLOWED):
            # The stale firing itself may be from before the period.
            firing = Input(Cause.RECEIVED, row.key, decode_event(row.body), bytes(row.body))
            return self.receive([row], [firing])
        if alert is not None:
            self._prepare(alert, row)
        elif row.cause is Cause.REVIEWED:
            return Changes()
        # The reason of a rerouting begins with the channel that was failing.
        by = row.reason.partition(" ")[0]
        failed = None
        if row.cause is Cause.UNREACHED:
            failed = _failed_page(self._simulator.current_alert(row.key), row.reason)
        changes = self._simulator.follow_up(row.cause, row.key, row.received_at, by, failed)
        if row.cause is Cause.EXPIRED and alert is not None and alert.resolved_at is None:
            # In this replay its pages were held, which keeps it open for longer.
            self._simulator.expire_when_due(alert)
        self._add_effects(changes)
        self._link_jobs(changes, {changes.events[0].id: row.id} if changes.events else {})
        return changes

    def _prepare(self, alert: Alert, row: Recorded) -> None:
        """Repeat what led to this follow-up without leaving an event."""
        if row.cause is Cause.EXPIRED:
            alert.expires_at = row.received_at
        elif row.cause is Cause.ESCALATED:
            # A review may have set its timers again.
            self._review([row.key], row.received_at)
        elif row.cause is Cause.REVIEWED and (alert.escalate_at or _NEVER) < row.received_at:
            # An escalation found the alert held, and asked for this review.
            alert.recheck_revision = row.revision

    def _prepare_post(self, row: Recorded) -> None:
        """Make up for the repeats before this one, which left no event."""
        state, now = self._simulator.state, row.received_at
        if row.cause is Cause.OVERDUE:
            # It may have been armed before the period.
            armed = Watchdog(
                key=row.key,
                source=row.source,
                armed_at=now,
                seen_at=now,
                due_at=now,
                anchor_id=row.id,
                anchor_at=now,
            )
            watchdog = state.watchdogs.setdefault(row.key, armed)
            watchdog.due_at = watchdog.due_at and min(watchdog.due_at, now)
        if row.key in self._guessed and row.outcome is not Outcome.DUPLICATE:
            self._guessed.remove(row.key)
            if alert := state.alerts.get(row.key):
                alert.anchor_at = None

    def _plan_repeats(self, changes: Changes) -> None:
        simulator, repeats = self._simulator, self._history.repeats
        config, now = simulator.config, simulator.now
        for alert in {**changes.opened, **changes.changed, **changes.repeated}.values():
            if alert.key not in repeats.episodes or alert.resolved_at is not None:
                continue
            source, due_at = config.source(alert.source), None
            if source.resends:
                matches = config.rules.matching(simulator.latest_event(alert.key))
                if any(rule.name in self._repeated_for for rule, _ in matches):
                    ends_at = alert.anchor_at + source.dedup_window if alert.anchor_at else now
                    due_at = repeats.next_to_decide(alert.key, now, ends_at, source.dedup_window)
            simulator.repeat_at(alert, due_at)

    def _review(self, keys: Iterable[str], now: datetime) -> None:
        for changes in self._simulator.review_what_is_due(keys, now):
            self._add_effects(changes)

    def _link_jobs(self, changes: Changes, recorded_ids: dict[int | None, int]) -> None:
        for job in changes.jobs:
            origin = recorded_ids.get(job.origin.event_id, 0), str(job.origin.rule)
            self._real_jobs[job.id] = self._history.jobs.get(origin, [])

    def _add_effects(self, changes: Changes) -> None:
        self._add_new_effects(changes)
        if self._repeated_for:
            self._plan_repeats(changes)
        for page, released_at in self._held.released_by(changes):
            self.effects.append(self._at(page, released_at))

    def _add_new_effects(self, changes: Changes) -> None:
        if not changes.deliveries and not changes.jobs:
            return
        rows = {row.id: row for row in changes.events}
        rules = self._simulator.config.items_of("rule")
        for delivery in changes.deliveries:
            if delivery.kind in FIRING_KINDS:
                row = rows[delivery.event_id or 0]
                if delivery.address is None:
                    chooser = rule_that_chose(delivery.channel, row.decisions or (), rules)
                else:
                    chooser = _rule_that_paged(delivery.recipient, row)
                person = delivery.recipient if delivery.address else ""
                page = self._effect(PAGE, delivery.channel, chooser, row, changes, person)
                if not self._held.keeps(delivery, page):
                    self.effects.append(page)
        for job in changes.jobs:
            rule = str(job.origin.rule)
            row = rows[job.origin.event_id or 0]
            self.effects.append(self._effect(JOB, rule, rule, row, changes))

    def _effect(
        self,
        kind: str,
        target: str,
        rule: str | None,
        row: EventRow,
        changes: Changes,
        person: str = "",
    ) -> Effect:
        alert_id = row.alert_id or 0
        episode = (changes.opened.get(alert_id) or changes.changed[alert_id]).fired_at
        what, at = (kind, target, person, row.key, episode), row.received_at
        return self._at(Effect(what, at, rule, changes.bodies[row.id]), at)

    def _at(self, effect: Effect, at: datetime) -> Effect:
        _, _, person, _, _ = effect.what
        is_at_night = bool(person) and is_night_for(
            self._simulator.config.roster.people[person], at
        )
        return effect._replace(at=at, is_at_night=is_at_night)

    def _progress_job(self, summary: JobSummary, now: datetime) -> None:
        """A job that really ran follows its recorded history. Any other succeeds at once."""
        if not summary.is_under_way:
            return
        real = [job for job in self._real_jobs.get(summary.id, ()) if job.created_at <= now]
        if not real:
            summary.state = JobState.SUCCEEDED
            return
        job = real[-1]
        summary.state = _state_at(job, now)
        summary.has_started = job.started_at is not None and job.started_at <= now
        if summary.state is JobState.AWAITING_APPROVAL:
            summary.expires_at = summary.expires_at or job.created_at + job.approval_ttl
        is_verified = job.verification is not None and summary.state is JobState.SUCCEEDED
        is_verifying = is_verified and _is_in_verification_time(job, now)
        summary.verification = Verification.PENDING if is_verifying else None
        summary.retry_blocked_reason = None if summary.is_under_way else job.retry_blocked_reason


def _rule_that_paged(person: str, row: EventRow) -> str | None:
    choosers = {step.by for step in row.fired_steps or () if person in step.found}
    return next((one.rule for one in row.decisions or () if f"rule {one.rule}" in choosers), None)


def _failed_page(alert: Alert | None, reason: str) -> Unreached | None:
    """The page of this replay that went to the contact which really failed, if there is one."""
    if alert is None or alert.paging is None:
        return None
    for run in alert.paging.runs.values():
        for page in reversed(run.pages):
            for one in reversed(page.tries):
                start = not_reached(page.person, one.channel, "").removesuffix(")")
                if reason.startswith(start) and not one.has_failed:
                    return Unreached(
                        0, alert.id, one.event_id, page.person, one.channel, one.to, ""
                    )
    return None


def _state_at(job: RecordedJob, now: datetime) -> JobState:
    def has_come(moment: datetime | None) -> bool:
        return moment is not None and moment <= now

    if has_come(job.finished_at):
        return JobState(job.state)
    if has_come(job.started_at):
        return JobState.RUNNING
    is_waiting = job.is_gated and not has_come(job.decided_at)
    return JobState.AWAITING_APPROVAL if is_waiting else JobState.QUEUED


def _is_in_verification_time(job: RecordedJob, now: datetime) -> bool:
    if job.finished_at is None or job.verify_within is None:
        return False
    return now < job.finished_at + job.verify_within


def matches_record(row: Recorded, decided: EventRow | None) -> bool:
    """Compares the outcome and the channels. Ids and counts in a reason differ in a replay."""
    if decided is None or decided.outcome is not row.outcome:
        return False
    names_channels = row.outcome is Outcome.NOTIFIED and row.reason.startswith(_NAMING_CHANNELS)
    return not names_channels or decided.reason.split()[2:] == row.reason.split()[2:]
