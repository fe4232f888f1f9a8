"""Empties the outbox: one loop that serves every channel."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

import msgspec
import structlog

from app.base import metrics
from app.base.errors import Unavailable
from app.delivery.channel_queue import ChannelQueue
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
ROUND_SECONDS = 0.02
# How soon a wake-up is noticed while sends hang.
WAKE_CHECK_SECONDS = 0.001
POLL_SECONDS = 1.0
POLL_SECONDS_WHILE_WAITING = 0.1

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


class Dispatcher:
    """One for each worker process, created after the fork."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._transports = Transports(runtime)
        self._queues: dict[str, ChannelQueue] = {}
        self._sending = threading.Lock()
        self._has_leftovers = threading.Event()
        self._is_woken = False
        self._is_stopping = False
        self._poll_seconds = POLL_SECONDS

    def drain(self, seconds: float = 10) -> None:
        """Send what is due. What is left after `seconds` is handed to the polling thread."""
        self._is_woken = True
        # The thread that holds the lock sees the flag. Check again, in case it was just leaving.
        while self._is_woken and self._sending.acquire(blocking=False):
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
            if self._queues:
                self._serve(until=float("inf"))

    def _serve(self, until: float) -> bool:
        """False if the time ran out first."""
        while time.monotonic() < until:
            self._is_woken = False
            try:
                has_withdrawn = self._sync_with_outbox()
            except Unavailable:
                has_withdrawn = False
                # Results stay in their queues for the next round.
                if not self._transports.is_busy:
                    return True
            if not self._queues and not has_withdrawn:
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
        queues = self._queues.values()
        if self._is_woken and not any(queue.is_flowing for queue in queues):
            return 2 * WAKE_CHECK_SECONDS
        return ROUND_SECONDS

    def _sync_with_outbox(self) -> bool:
        """One transaction: write what has ended, and lease more. True if it withdrew rows."""
        for queue in self._queues.values():
            if self._is_stopping:
                queue.release_waiting()
            queue.release_if_slow()
        taken = self._runtime.run(self._record_and_lease)
        for name, queue in self._queues.items():
            _report(queue)
            queue.ended, queue.unsent = [], []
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
        return taken.has_withdrawn

    def _record_and_lease(self, work: UnitOfWork) -> _Round:
        now, revision, failing = _decode(work.execute_sql(_READ_STATE, {}).scalar_one())
        config = self._runtime.configs.at_head(work, revision)
        queues = self._queues.values()
        release_leases(work, [lease for queue in queues for lease in queue.unsent], now)
        ended = [attempt for queue in queues for attempt in queue.ended]
        healths = {health.channel: health for health in failing}
        healths |= record_results(work, ended, config.channels, now)
        renew(work, [lease for queue in queues for lease in queue.expiring], now)
        healths = {name: health for name, health in healths.items() if health.last_error}
        capacities = [
            (channel, capacity)
            for channel in sendable_channels(config).values()
            if (capacity := self._capacity(channel))
        ]
        leased = lease_due(
            work, [pair for pair in capacities if not pair[0].is_throttled], healths, now
        )
        leases = still_wanted(work, config, leased, now)
        throttled = [pair for pair in capacities if pair[0].is_throttled]
        throttled_leases, is_waiting = lease_throttled(work, config, throttled, healths, now)
        note_probes(work, leases + throttled_leases, now)
        is_waiting |= any(name in config.enabled_channels for name in healths)
        has_withdrawn = len(leases) < len(leased)
        return _Round(config, healths, leases + throttled_leases, is_waiting, has_withdrawn)

    def _capacity(self, channel: Channel) -> int:
        return (
            0
            if self._is_stopping
            else (self._queues.get(channel.name) or ChannelQueue(channel)).capacity
        )


def _report(queue: ChannelQueue) -> None:
    taken = [attempt.lease for attempt in queue.ended if attempt.failure is None]
    metrics.DELIVERIES.labels("delivered").inc(len(taken))
    metrics.DELIVERIES.labels("failed").inc(len(queue.ended) - len(taken))
    if delivered := [message for lease in taken for message in lease.messages]:
        log.info(
            "messages delivered",
            channel=queue.channel.name,
            delivery_ids=[message.id for message in delivered],
            event_ids=[message.event_id for message in delivered],
        )
