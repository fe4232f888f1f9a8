"""The steps that decisions are built from. Each updates the state and notes what to write."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

import msgspec

from app.base.clock import format_moment
from app.base.durations import format_duration
from app.decide.model import Changes, EventRow, Input, Receipt, State
from app.decide.resends import body_digest, decision_digest
from app.domain.alerts.episodes import clamped
from app.domain.alerts.flapping import FLAP_WINDOW, FLAPPING_NOTE, FlapState, is_flapping
from app.domain.alerts.model import NOT_NOTIFIED, Alert, Ending
from app.domain.alerts.paging import FiredStep
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, RESOLVED, Event, Outcome
from app.domain.events.severity import RANK
from app.domain.jobs.model import JobSummary
from app.domain.jobs.states import JobState
from app.domain.matching.search_fields import searched_fields
from app.domain.matching.words import words_of
from app.domain.messages.model import DeliveryKind, NewDelivery, urgency_of
from app.domain.policies.inhibitors import Inhibitor
from app.domain.policies.silence import Silence, in_force
from app.domain.rotas.deliveries import delivery_to
from app.domain.rotas.person import Contact
from app.domain.rotas.roster import Recipients
from app.domain.rules.decision import Decision
from app.domain.rules.guardrails import Fire
from app.domain.sources.model import Source

# Just under an hour. If the log line comes again in the next hour, its alert is still open when
# this delay ends.
_LOG_INCIDENT_CLOSE_DELAY = timedelta(minutes=59, seconds=50)


class BatchDecision:
    def __init__(self, config: Config, state: State, now: datetime) -> None:
        self.config = config
        self.state = state
        self.now = now
        self.changes = Changes()
        # Events that a decision raised itself, such as DailyCapReached. They are decided next.
        self.raised: list[Input] = []
        # The event that is being decided.
        self.event: Event
        self._event_id: int | None = None
        # They are stored on the next row that `record` writes.
        self.fired_steps: list[FiredStep] = []
        self._recipients: dict[tuple[tuple[str, ...], tuple[str, ...]], Recipients] = {}

    def recipients(self, people: Iterable[str], rotas: Iterable[str]) -> Recipients:
        """Worked out once, since the alerts of a storm all ask the same."""
        names = tuple(people), tuple(rotas)
        if names not in self._recipients:
            self._recipients[names] = self.config.roster.recipients(*names, self.now)
        return self._recipients[names]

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
        omit_body: bool = False,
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
            decisions=decisions,
            has_rule_error=any(one.error for one in decisions) if decisions else False,
        )
        if self.fired_steps:
            row.fired_steps, self.fired_steps = self.fired_steps, []
        if item.raw is not None and not omit_body:
            row.raw_id = item.raw.id
            self.changes.raw_bodies[item.raw.id] = item.raw
        self.changes.events.append(row)
        self.changes.bodies[row.id] = b"" if omit_body else item.body
        self._event_id = None
        return Receipt(row.id, outcome)

    def record_duplicate(
        self,
        item: Input,
        source: Source,
        anchor_id: int,
        alert_id: int | None,
        *,
        omit_body: bool = False,
    ) -> Receipt:
        if source.resends:
            # Such a sender repeats every alert each minute, which is too often to record.
            return Receipt(anchor_id, Outcome.DUPLICATE)
        reason = f"duplicate of event {anchor_id} within {format_duration(source.dedup_window)}"
        receipt = self.record(item, Outcome.DUPLICATE, reason, alert_id, omit_body=omit_body)
        self.changes.events[-1].anchor_id = anchor_id
        return receipt

    def silence_over(self, item: Input) -> Silence | None:
        silence = in_force(item.silences(self.config.silences), self.now)
        of_episodes = self.config.episode_silences
        if silence is None and of_episodes and (alert := self.state.alerts.get(item.key)):
            return of_episodes.active_for((alert.id, alert.flap_id), self.now)
        return silence

    def count_silenced(self, silence: Silence) -> None:
        self.state.silenced_counts[silence.id] += 1
        self.changes.silenced_counts[silence.id] += 1

    def record_silenced(self, item: Input, silence: Silence, alert_id: int | None) -> Receipt:
        self.count_silenced(silence)
        until = format_moment(silence.expires_at, self.now)
        count = self.state.silenced_counts[silence.id]
        reason = f"silenced: {silence.scope} until {until} ({count} swallowed)"
        return self.record(item, Outcome.SILENCED, reason, alert_id)

    def open(self, item: Input) -> Alert:
        event = item.event
        alert = Alert(
            id=self.event_id,
            key=item.key,
            source=event.source,
            name=event.name,
            host=event.host,
            severity=event.severity,
            state=FIRING,
            search_fields=searched_fields(event),
            search_words=words_of(event),
            digest=body_digest(item, self.config.source(event.source)),
            started_at=clamped(event.starts_at, self.now),
            sender_started_at=event.starts_at,
            fired_at=self.now,
            last_seen_at=self.now,
            repeats=0,
            notified_rank_by_channel={},
            acted_rank_by_rule={},
        )
        self.state.alerts[item.key] = self.changes.opened[alert.id] = alert
        if (flaps := self.state.flaps.get(item.key)) and flaps.note_firing(alert):
            self.touch_flaps(flaps)
        self.note_matches(alert, item)
        return alert

    def note_matches(self, alert: Alert, item: Input) -> None:
        """Note the inhibition keys and the silences that match the alert's latest event."""
        self._set_inhibition_keys(alert, item.event)
        if self.config.silences or self.config.episode_silences:
            of_episode = self.config.episode_silences.matching((alert.id, alert.flap_id))
            matching = [*item.silences(self.config.silences), *of_episode]
            self.changes.matching_silences[alert.id] = [
                s.id for s in matching if s.expires_at > self.now
            ]

    def _set_inhibition_keys(self, alert: Alert, event: Event | None) -> None:
        """Without an event, it inhibits nothing."""
        inhibitions = self.config.inhibitions
        if inhibitions.is_empty:
            return
        keys = {} if event is None else inhibitions.keys_as_inhibitor(event)
        if keys or alert.id in self.changes.inhibition_keys or alert.id not in self.changes.opened:
            self.changes.inhibition_keys[alert.id] = keys
            self.state.inhibitors.replace(alert.id, keys)

    def touch(self, alert: Alert) -> None:
        """Mark the alert as changed, so that its row is written."""
        if alert.id not in self.changes.opened:
            self.changes.changed[alert.id] = alert

    def count_repeat(self, alert: Alert) -> None:
        self.changes.repeated[alert.id] = alert
        alert.repeats += 1
        alert.last_seen_at = self.now

    def touch_flaps(self, flaps: FlapState) -> None:
        self.state.flaps[flaps.key] = self.changes.flaps[flaps.key] = flaps

    def forget_flaps(self, key: str) -> None:
        if flaps := self.state.flaps.get(key):
            flaps.forget()
            self.touch_flaps(flaps)

    def update_body(self, alert: Alert, item: Input) -> None:
        digest = body_digest(item, self.config.source(alert.source))
        if digest != alert.digest:
            self.touch(alert)
            alert.body, alert.digest = msgspec.Raw(item.body), digest
            alert.search_fields = searched_fields(item.event)
            alert.search_words = words_of(item.event)

    def anchor(self, alert: Alert) -> None:
        """Start the dedup window at the event that is about to be recorded."""
        alert.anchor_id, alert.anchor_at = self.event_id, self.now

    def note_finding(self, alert: Alert, item: Input, finding: object) -> None:
        """Remember what is about to be recorded, so that a resend need not record it again."""
        if self.config.source(alert.source).resends:
            self.touch(alert)
            alert.decision_digest = decision_digest(item.event, finding)

    def spend(self, account: str) -> None:
        number = self.state.budgets[account].spend(self.now)
        self.changes.fires.append(Fire(account, number, self.now, self.event_id))

    def schedule_recheck(self, alert: Alert, at: datetime | None) -> None:
        """Decide the alert again at that time. None cancels the recheck."""
        alert.recheck_at = at
        alert.recheck_revision = None if at is None else self.config.revision
        if alert.inhibited_by is not None:
            alert.inhibited_by = alert.inhibition_token = None
            self.state.inhibitors.mark(alert.id, is_inhibited=False)

    def recheck_after_inhibitor(self, alert: Alert, inhibitor: Inhibitor) -> None:
        """Decide the alert again when the inhibitor ends or stops matching."""
        alert.recheck_at, alert.recheck_revision = None, self.config.revision
        alert.inhibited_by, alert.inhibition_token = inhibitor.alert_id, inhibitor.key
        self.state.inhibitors.mark(alert.id, is_inhibited=True)

    def end(
        self, alert: Alert, ending: Ending, at: datetime, extra_channels: Iterable[str] = ()
    ) -> list[str]:
        """End the alert. Returns the channels that get its resolve now."""
        waiting = flaps.held_channels if (flaps := self.state.flaps.get(alert.key)) else ()
        # A channel that is turned off gets the resolve when it is turned on again.
        known = self.config.channels
        chosen = {*alert.notified_rank_by_channel, *extra_channels, *waiting} & known.keys()
        held = self._hold_resolve(alert, ending, chosen)
        channels = sorted(chosen.difference(held or ()))
        self.touch(alert)
        del self.state.alerts[alert.key]
        alert.state = RESOLVED
        alert.ending = ending
        alert.resolved_at = max(at, alert.started_at)
        alert.expires_at = alert.escalate_at = alert.clocks = alert.unreached_at = None
        self._set_inhibition_keys(alert, None)
        self.schedule_recheck(alert, None)
        self.cancel_jobs_of(alert, "its alert ended", even_if_up_to_a_person=True)
        if ending is Ending.SUPERSEDED:
            # The problem continues. The next alert's resolve will close both.
            return []
        if ending is Ending.EXPIRED and self.event.log is not None:
            # The end of a log alert's hour is not a recovery. Only paging channels get a resolve,
            # because their incidents must be closed.
            channels = [name for name in channels if known[name].pages]
            closing = max((self.event.ends_at or at) + _LOG_INCIDENT_CLOSE_DELAY, self.now)
            self.send(DeliveryKind.RESOLVED, alert, channels, not_before=closing)
        else:
            self.send(DeliveryKind.RESOLVED, alert, channels)
            if alert.paging is not None and held is None:
                return sorted({*channels, *self.tell_people(DeliveryKind.RESOLVED, alert)})
        return channels

    def tell_people(self, kind: DeliveryKind, alert: Alert, note: str | None = None) -> list[str]:
        """Tell each contact that was paged. Returns the channels that carry these messages."""
        used = []
        for person, name, address in alert.paging.told if alert.paging else ():
            channel = self.config.channels.get(name)
            if channel is not None and channel.tells_people_of(kind):
                contact = Contact(name, address)
                self.changes.deliveries.append(
                    delivery_to(person, contact, kind, alert, self.event_id, note)
                )
                used.append(name)
        return used

    def _hold_resolve(self, alert: Alert, ending: Ending, channels: set[str]) -> list[str] | None:
        """Count the alert towards flapping.

        If its resolve is held, this returns the channels that must wait. People then wait too.
        """
        flaps = self.state.flaps.get(alert.key)
        if ending is Ending.CLOSED:
            self.forget_flaps(alert.key)
        elif flaps is not None and is_flapping(alert.flapping_until, self.now):
            flaps.hold(alert, self.read_by_people(channels), self.now)
            self.touch_flaps(flaps)
            return flaps.held_channels
        elif flaps or (self.now - alert.fired_at <= FLAP_WINDOW and self.event.log is None):
            flaps = flaps or FlapState(key=alert.key, ended_at=self.now)
            flaps.note_ending(alert, self.now)
            self.touch_flaps(flaps)
        return None

    def read_by_people(self, channels: Iterable[str]) -> list[str]:
        known = self.config.channels
        return sorted(name for name in channels if name in known and known[name].is_read_by_people)

    def cancel_jobs_of(self, alert: Alert, reason: str, *, even_if_up_to_a_person: bool) -> None:
        for job in self.state.jobs.get(alert.key, ()):
            is_kept = job.is_up_to_a_person and not even_if_up_to_a_person
            if job.alert_id == alert.id and job.is_unstarted and not is_kept:
                self.cancel_job(job, reason)

    def cancel_job(self, job: JobSummary, reason: str) -> None:
        job.state = JobState.CANCELLED
        self.changes.cancelled_jobs.setdefault(reason, []).append(job.id)

    def notify(self, alert: Alert, channels: list[str], note: str | None = None) -> None:
        """Send the alert at its current severity, and remember that these channels have it."""
        ranks, unaware = alert.notified_rank_by_channel, []
        if is_flapping(alert.flapping_until, self.now):
            readers = self.read_by_people(channels)
            unaware = [name for name in readers if ranks.get(name, NOT_NOTIFIED) == NOT_NOTIFIED]
            flapping_note = f"{note} {FLAPPING_NOTE}" if note else FLAPPING_NOTE
            self.send(DeliveryKind.FIRED, alert, unaware, flapping_note)
        others = [name for name in channels if name not in unaware] if unaware else channels
        self.send(DeliveryKind.FIRED, alert, others, note)
        ranks.update(dict.fromkeys(channels, RANK[alert.severity]))

    def send(
        self,
        kind: DeliveryKind,
        alert: Alert,
        channels: Iterable[str],
        note: str | None = None,
        not_before: datetime | None = None,
    ) -> None:
        for name in channels:
            delivery = NewDelivery(name, kind, alert.key, alert.id, self.event_id, note=note)
            delivery.name, delivery.urgency = alert.name, urgency_of(kind, alert.severity)
            channel = self.config.channels[name]
            if channel.is_throttled:
                delivery.group_key = self._group_at(channel, alert)
                waits_for_group = delivery.group_key is not None and channel.group_by is not None
                send_at = self.now + channel.group_wait if waits_for_group else None
                delivery.not_before = not_before or send_at
            self.changes.deliveries.append(delivery)

    def _group_at(self, channel: Channel, alert: Alert) -> str | None:
        """The group is fixed by the first message, because a resolve may lack the labels."""
        if channel.name not in alert.notified_rank_by_channel and (
            group := channel.group_of(self.event)
        ):
            alert.groups = {**(alert.groups or {}), channel.name: group}
        return (alert.groups or {}).get(channel.name)


# Decides an input about an alert that exists. Returns None if the input no longer applies.
FollowUp = Callable[[BatchDecision, Input, Alert], Receipt | None]
