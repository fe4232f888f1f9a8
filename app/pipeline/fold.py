"""The moves that a decision is made of. Each advances the state and notes what to write."""

from collections.abc import Iterable
from datetime import datetime

import msgspec
from xxhash import xxh3_64_intdigest

from app.alerts.episodes import clamped
from app.alerts.model import Alert, Ending
from app.clock import format_moment
from app.config.snapshot import Config
from app.durations import format_duration
from app.events.model import FIRING, RESOLVED, Outcome
from app.jobs.model import JobNote
from app.jobs.states import JobState
from app.outbox.model import DeliveryKind, NewDelivery
from app.pipeline.model import Changes, EventRow, Input, Receipt, State
from app.rules.decision import Decision
from app.rules.guardrails import Fire
from app.silences.model import Silence
from app.sources.model import Source


def digest_of(body: bytes) -> int:
    # Halved to fit a signed 64-bit column.
    return xxh3_64_intdigest(body) >> 1


class Fold:
    def __init__(self, config: Config, state: State, now: datetime) -> None:
        self.config = config
        self.state = state
        self.now = now
        self.changes = Changes()
        # Events that a decision raised. They are decided straight after it.
        self.raised: list[Input] = []
        self._event_id: int | None = None

    @property
    def event_id(self) -> int:
        """The id of the next row that `record` writes."""
        if self._event_id is None:
            self._event_id = next(self.state.event_ids)
        return self._event_id

    def record(
        self,
        item: Input,
        outcome: Outcome,
        reason: str,
        alert_id: int | None = None,
        *,
        is_thin: bool = False,
        decisions: list[Decision] | None = None,
    ) -> Receipt:
        row = EventRow(
            id=self.event_id,
            received_at=self.now,
            source=item.event.source,
            key=item.key,
            cause=item.cause,
            outcome=outcome,
            reason=reason,
            revision=self.config.revision,
            alert_id=alert_id,
            body=None if is_thin else msgspec.Raw(item.body),
            decisions=decisions,
            has_rule_error=any(one.error for one in decisions) if decisions else False,
        )
        if item.raw is not None and not is_thin:
            row.raw_id = item.raw.id
            self.changes.raw_bodies[item.raw.id] = item.raw
        self.changes.events.append(row)
        self._event_id = None
        return Receipt(row.id, outcome)

    def record_duplicate(
        self,
        item: Input,
        source: Source,
        anchor_id: int,
        alert_id: int | None,
        *,
        is_thin: bool = False,
    ) -> Receipt:
        if source.resends:
            # A row a minute for every alert would bury the ledger.
            return Receipt(anchor_id, Outcome.DUPLICATE)
        reason = f"duplicate of event {anchor_id} within {format_duration(source.dedup_window)}"
        receipt = self.record(item, Outcome.DUPLICATE, reason, alert_id, is_thin=is_thin)
        self.changes.events[-1].anchor_id = anchor_id
        return receipt

    def record_silenced(self, item: Input, silence: Silence, alert_id: int | None) -> Receipt:
        self.state.swallowed[silence.id] += 1
        self.changes.swallowed[silence.id] += 1
        until = format_moment(silence.expires_at, self.now)
        count = self.state.swallowed[silence.id]
        reason = f"silenced: {silence.scope} until {until} ({count} swallowed)"
        return self.record(item, Outcome.SILENCED, reason, alert_id)

    def open(self, item: Input) -> Alert:
        event = item.event
        alert = Alert(
            id=self.event_id,
            key=item.key,
            source=event.source,
            host=event.host,
            severity=event.severity,
            state=FIRING,
            digest=digest_of(item.body),
            started_at=clamped(event.starts_at, self.now),
            sender_started_at=event.starts_at,
            fired_at=self.now,
            last_seen_at=self.now,
            repeats=0,
            told={},
            acted={},
        )
        self.state.alerts[item.key] = self.changes.opened[alert.id] = alert
        return alert

    def touch(self, alert: Alert) -> None:
        if alert.id not in self.changes.opened:
            self.changes.changed[alert.id] = alert

    def anchor(self, alert: Alert) -> None:
        """Measure duplicates from the event about to be recorded."""
        alert.anchor_id, alert.anchor_at = self.event_id, self.now

    def spend(self, account: str) -> None:
        number = self.state.budgets[account].spend(self.now)
        self.changes.fires.append(Fire(account, number, self.now, self.event_id))

    def owe(self, alert: Alert, at: datetime | None) -> None:
        """Have the alert decided again at that time, or not at all."""
        alert.owed_at = at
        alert.owed_revision = None if at is None else self.config.revision

    def end(
        self,
        alert: Alert,
        ending: Ending,
        at: datetime,
        also: Iterable[str] = (),
        *,
        quietly: bool = False,
    ) -> list[str]:
        """End an episode, and tell the channels that heard of it. Returns who was told."""
        self.touch(alert)
        del self.state.alerts[alert.key]
        alert.state = RESOLVED
        alert.ending = ending
        alert.resolved_at = max(at, alert.started_at)
        alert.expires_at = None
        self.owe(alert, None)
        # Whether a sender's resolve may withdraw an approval has been judged already.
        self.cancel_jobs_of(alert, "its alert ended", gated_too=ending is not Ending.RESOLVED)
        hearers = set() if quietly else {*alert.told, *also}
        channels = sorted(hearers & self.config.enabled_channels.keys())
        self.send(DeliveryKind.RESOLVED, alert, channels)
        return channels

    def cancel_jobs_of(self, alert: Alert, reason: str, *, gated_too: bool) -> None:
        for note in self.state.jobs.get(alert.key, ()):
            is_spared = note.expires_at is not None and not gated_too
            if note.alert_id == alert.id and note.is_unstarted and not is_spared:
                self.cancel_job(note, reason)

    def cancel_job(self, note: JobNote, reason: str) -> None:
        note.state = JobState.CANCELLED
        self.changes.cancelled_jobs.setdefault(reason, []).append(note.id)

    def send(self, kind: DeliveryKind, alert: Alert, channels: Iterable[str]) -> None:
        for channel in channels:
            delivery = NewDelivery(channel, kind, alert.key, alert.id, self.event_id)
            self.changes.deliveries.append(delivery)
