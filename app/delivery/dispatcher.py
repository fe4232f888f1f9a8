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
from app.delivery.channel_queue import Lane
from app.delivery.outbox.health import Health
from app.delivery.outbox.leasing import lease_due, note_probes, renew
from app.delivery.outbox.rechecking import still_wanted
from app.delivery.outbox.results import give_back, settle
from app.delivery.outbox.throttling import lease_metered
from app.delivery.transports import Transports, sendable_channels
from app.domain.channels.model import Channel
from app.domain.config.snapshot import Config
from app.domain.messages.model import Lease
from app.store.db import BY_INDEX_ONLY
from app.store.runtime import Runtime, Work

log = structlog.get_logger()

# While messages flow, how often results are written and new rows are looked for.
ROUND_SECONDS = 0.02
# How soon a wake-up is noticed while sends hang.
GLANCE_SECONDS = 0.001
POLL_SECONDS = 1.0
POLL_SECONDS_WHILE_WAITING = 0.1

_LOOK_AROUND = f"""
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
    # Rows were withdrawn in place of being sent, and more may be behind them.
    has_withdrawn: bool


class Courier:
    """One for each worker process, created after the fork."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._transports = Transports(runtime)
        self._lanes: dict[str, Lane] = {}
        self._turn = threading.Lock()
        self._has_leftovers = threading.Event()
        self._is_woken = False
        self._is_stopping = False
        self._poll_seconds = POLL_SECONDS

    def drain(self, seconds: float = 10) -> None:
        """Send what is due. What is left after `seconds` is handed to the polling thread."""
        self._is_woken = True
        # Whoever has the turn sees the flag. It is asked again, since they may just be leaving.
        while self._is_woken and self._turn.acquire(blocking=False):
            try:
                if not self._serve(until=time.monotonic() + seconds):
                    self._has_leftovers.set()
                    return
            finally:
                self._turn.release()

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
        """Finish the sends in flight, record them, and hand every other row back."""
        self._is_stopping = self._is_woken = True
        with self._turn:
            if self._lanes:
                self._serve(until=float("inf"))

    def _serve(self, until: float) -> bool:
        """False if the time ran out first."""
        while time.monotonic() < until:
            self._is_woken = False
            try:
                has_withdrawn = self._take_round()
            except Unavailable:
                has_withdrawn = False
                # Results stay in their lanes for the next round.
                if not self._transports.is_busy:
                    return True
            if not self._lanes and not has_withdrawn:
                return True
            self._send_for_a_round()
        return False

    def _send_for_a_round(self) -> None:
        began = time.monotonic()
        while True:
            for lane in self._lanes.values():
                lane.start_sends(self._transports)
            if not self._transports.is_busy:
                return
            self._transports.advance(GLANCE_SECONDS)
            if time.monotonic() - began > self._length_of_round():
                return

    def _length_of_round(self) -> float:
        """A lane that hangs must not keep new rows waiting. One that flows is worth batching."""
        lanes = self._lanes.values()
        if self._is_woken and not any(lane.is_flowing for lane in lanes):
            return 2 * GLANCE_SECONDS
        return ROUND_SECONDS

    def _take_round(self) -> bool:
        """One transaction: write what has ended, and lease more. True if it withdrew rows."""
        for lane in self._lanes.values():
            if self._is_stopping:
                lane.give_up_waiting()
            lane.give_up_if_slow()
        taken = self._runtime.run(self._exchange)
        for name, lane in self._lanes.items():
            _report(lane)
            lane.ended, lane.unsent = [], []
            channel = taken.config.enabled_channels.get(name)
            if channel is None or (lane.is_paused and name in taken.healths):
                lane.give_up_waiting()
            lane.channel = channel or lane.channel
            lane.is_paused = False
        by_channel = defaultdict(list)
        for lease in taken.leases:
            by_channel[lease.first.channel].append(lease)
        for name, leases in by_channel.items():
            self._lanes.setdefault(name, Lane(taken.config.channels[name])).take(leases)
        self._lanes = {name: lane for name, lane in self._lanes.items() if not lane.is_empty}
        self._poll_seconds = POLL_SECONDS_WHILE_WAITING if taken.is_waiting else POLL_SECONDS
        return taken.has_withdrawn

    def _exchange(self, work: Work) -> _Round:
        now, revision, failing = _decode(work.execute_sql(_LOOK_AROUND, {}).scalar_one())
        config = self._runtime.configs.at_head(work, revision)
        lanes = self._lanes.values()
        give_back(work, [lease for lane in lanes for lease in lane.unsent], now)
        ended = [attempt for lane in lanes for attempt in lane.ended]
        healths = {health.channel: health for health in failing}
        healths |= settle(work, ended, config.channels, now)
        renew(work, [lease for lane in lanes for lease in lane.expiring], now)
        healths = {name: health for name, health in healths.items() if health.last_error}
        rooms = [
            (channel, room)
            for channel in sendable_channels(config).values()
            if (room := self._room(channel))
        ]
        leased = lease_due(work, [pair for pair in rooms if not pair[0].is_metered], healths, now)
        leases = still_wanted(work, config, leased, now)
        metered = [pair for pair in rooms if pair[0].is_metered]
        metered_leases, is_waiting = lease_metered(work, config, metered, healths, now)
        note_probes(work, leases + metered_leases, now)
        is_waiting |= any(name in config.enabled_channels for name in healths)
        has_withdrawn = len(leases) < len(leased)
        return _Round(config, healths, leases + metered_leases, is_waiting, has_withdrawn)

    def _room(self, channel: Channel) -> int:
        return 0 if self._is_stopping else (self._lanes.get(channel.name) or Lane(channel)).room


def _report(lane: Lane) -> None:
    taken = [attempt.lease for attempt in lane.ended if attempt.failure is None]
    metrics.DELIVERIES.labels("delivered").inc(len(taken))
    metrics.DELIVERIES.labels("failed").inc(len(lane.ended) - len(taken))
    if delivered := [message for lease in taken for message in lease.messages]:
        log.info(
            "messages delivered",
            channel=lane.channel.name,
            delivery_ids=[message.id for message in delivered],
            event_ids=[message.event_id for message in delivered],
        )
