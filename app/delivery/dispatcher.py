"""Empties the outbox: one loop that serves every channel."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

import msgspec
import structlog

from app.base.errors import Unavailable
from app.chat.threads import add_threads
from app.delivery.channel_queue import ChannelQueue
from app.delivery.contacts.leasing import Leased, lease_for_contacts
from app.delivery.contacts.results import record_contact_results
from app.delivery.contacts.unreached import report_unreached
from app.delivery.in_flight import Sends
from app.delivery.outbox.health import Health
from app.delivery.outbox.leasing import lease_due, note_probes, renew
from app.delivery.outbox.rechecking import still_wanted
from app.delivery.outbox.results import record_results, release_leases
from app.delivery.outbox.throttling import lease_throttled
from app.delivery.transports import Transports, sendable_channels
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.messages.model import Lease
from app.store.db import BY_INDEX_ONLY
from app.store.runtime import Runtime, UnitOfWork

log = structlog.get_logger()

# While messages flow, how often results are written and new rows are looked for.
ROUND_SECONDS = 0.05
# How soon a wake-up is noticed while sends hang.
WAKE_CHECK_SECONDS = 0.001
POLL_SECONDS = 1.0
POLL_SECONDS_WHILE_WAITING = 0.1
# Far more than will hang at once, so that no contact waits for another.
MOST_CONTACTS_IN_FLIGHT = 256
# Each takes several statements, and the channels wait for the round to end.
MOST_CONTACTS_IN_ROUND = 16

_READ_STATE = f"""
    {BY_INDEX_ONLY}
    SELECT json_build_array(
        tocsin_now(),
        (SELECT revision FROM config_head),
        array(SELECT health FROM channel_health AS health WHERE last_error IS NOT NULL)
    )::text
"""
_decode = msgspec.json.Decoder(tuple[datetime, int, list[Health]]).decode


@dataclass(frozen=True)
class _Round:
    config: Config
    healths: dict[str, Health]
    leases: list[Lease]
    # Something will be ready before the next usual poll.
    is_waiting: bool
    # Some rows were withdrawn instead of sent, and more may be waiting behind them.
    has_withdrawn: bool
    for_people: Leased


class Dispatcher:
    """One for each worker process, created after the fork."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._transports = Transports(runtime)
        self._queues: dict[str, ChannelQueue] = {}
        self._to_people = Sends()
        self._sending = threading.Lock()
        self._has_leftovers = threading.Event()
        self._is_woken = False
        self._is_flowing = False
        self._is_stopping = False
        self._poll_seconds = POLL_SECONDS

    def drain(self, seconds: float = 10) -> None:
        """Send what is due. What is left after `seconds` is handed to the polling thread."""
        self._is_woken = True
        # The thread that holds the lock sees the flag. Check again, in case it was just leaving.
        while self._is_woken and self._take_turn():
            try:
                if not self._serve(until=time.monotonic() + seconds):
                    self._has_leftovers.set()
                    return
            finally:
                self._sending.release()

    def keep_polling(self) -> None:
        """Drain now and then until stopped, so that pages leave without Redis or beat."""
        while not self._is_stopping:
            try:
                self.drain()
            except Exception:
                log.exception("draining the outbox failed")
            self._has_leftovers.wait(self._poll_seconds)
            self._has_leftovers.clear()

    def stop(self) -> None:
        """Finish the sends in flight, record them, and release every other row."""
        self._is_stopping = self._is_woken = True
        with self._sending:
            if self._has_work:
                self._serve(until=float("inf"))

    def _take_turn(self) -> bool:
        """While messages flow, new rows are found anyway, so the next wake-up can wait."""
        return self._sending.acquire(timeout=ROUND_SECONDS if self._is_flowing else 0)

    @property
    def _has_work(self) -> bool:
        return bool(self._queues or self._to_people.in_flight or self._to_people.ended)

    def _serve(self, until: float) -> bool:
        """False if the time ran out first."""
        while time.monotonic() < until:
            self._is_woken = False
            try:
                has_more = self._sync_with_outbox()
            except Unavailable:
                has_more = False
                # Results stay in their queues for the next round.
                if not self._transports.is_busy:
                    return True
            if not self._has_work and not has_more:
                return True
            self._send_for_a_round()
        return False

    def _send_for_a_round(self) -> None:
        began = time.monotonic()
        while True:
            for queue in self._queues.values():
                queue.start_sends(self._transports)
            if not self._transports.is_busy:
                return
            self._transports.advance(WAKE_CHECK_SECONDS)
            if time.monotonic() - began > self._length_of_round():
                return

    def _length_of_round(self) -> float:
        """Short when sends hang, so that new rows do not wait. Longer when they flow, to batch."""
        self._is_flowing = any(queue.is_flowing for queue in self._queues.values())
        return 2 * WAKE_CHECK_SECONDS if self._is_woken and not self._is_flowing else ROUND_SECONDS

    def _sync_with_outbox(self) -> bool:
        """Write what has ended, and lease more. True if still more rows may be due."""
        for queue in self._queues.values():
            if self._is_stopping:
                queue.release_waiting()
            queue.release_if_slow()
        taken = self._runtime.run(self._record_and_lease)
        for name, queue in self._queues.items():
            queue.note_recorded()
            queue.unsent = []
            channel = taken.config.enabled_channels.get(name)
            if channel is None or (queue.is_paused and name in taken.healths):
                queue.release_waiting()
            queue.channel = channel or queue.channel
            queue.is_paused = False
        by_channel = defaultdict(list)
        for lease in taken.leases:
            by_channel[lease.first.channel].append(lease)
        for name, leases in by_channel.items():
            self._queues.setdefault(name, ChannelQueue(taken.config.channels[name])).take(leases)
        self._queues = {name: queue for name, queue in self._queues.items() if not queue.is_empty}
        self._poll_seconds = POLL_SECONDS_WHILE_WAITING if taken.is_waiting else POLL_SECONDS
        return self._serve_people(taken) or taken.has_withdrawn

    def _serve_people(self, taken: _Round) -> bool:
        """True if more of their rows may be due now."""
        if self._to_people.ended:
            self._to_people.note_recorded()
        for lease in taken.for_people.leases:
            channel = taken.config.channels[lease.first.channel]
            self._to_people.send(channel, lease, self._transports)
        try:
            return taken.for_people.has_unreached and self._runtime.run(report_unreached)
        except Exception as error:
            # The fallback sweep tries again. The messages that were leased must still go.
            if not isinstance(error, Unavailable):
                log.exception("starting the next contacts failed")
            return False

    def _record_and_lease(self, work: UnitOfWork) -> _Round:
        now, revision, failing = _decode(work.execute_sql(_READ_STATE, {}).scalar_one())
        config = self._runtime.configs.at_head(work, revision)
        queues = self._queues.values()
        release_leases(work, [lease for queue in queues for lease in queue.unsent], now)
        ended = [attempt for queue in queues for attempt in queue.ended]
        healths = {health.channel: health for health in failing}
        healths |= record_results(work, ended, config.channels, now)
        record_contact_results(work, self._to_people.ended, config.channels, now)
        renew(work, [lease for one in (*queues, self._to_people) for lease in one.expiring], now)
        healths = {name: health for name, health in healths.items() if health.last_error}
        capacities = [
            (channel, capacity)
            for channel in sendable_channels(config).values()
            if (capacity := self._capacity(channel))
        ]
        leased = lease_due(
            work, [pair for pair in capacities if not pair[0].is_throttled], healths, now
        )
        # A channel that has become another kind may still have edits waiting.
        leases = add_threads(work, config, still_wanted(work, config, leased, now), now)
        throttled = [pair for pair in capacities if pair[0].is_throttled]
        throttled_leases, is_waiting = lease_throttled(work, config, throttled, healths, now)
        note_probes(work, leases + throttled_leases, now)
        is_waiting |= any(name in config.enabled_channels for name in healths)
        has_withdrawn = len(leases) < len(leased)
        for_people = self._lease_for_people(work, config, now)
        is_waiting |= for_people.is_waiting
        leases += throttled_leases
        return _Round(config, healths, leases, is_waiting, has_withdrawn, for_people)

    def _lease_for_people(self, work: UnitOfWork, config: Config, now: datetime) -> Leased:
        if self._is_stopping or not config.stored_of("person"):
            return Leased()
        room = min(MOST_CONTACTS_IN_FLIGHT - len(self._to_people.in_flight), MOST_CONTACTS_IN_ROUND)
        return lease_for_contacts(work, config, room, now)

    def _capacity(self, channel: Channel) -> int:
        return (
            0
            if self._is_stopping
            else (self._queues.get(channel.name) or ChannelQueue(channel)).capacity
        )
