"""Empties the outbox: one loop that serves every channel."""

import threading
import time
from dataclasses import dataclass
from datetime import datetime

import msgspec
import structlog

from app import metrics
from app.channels.model import Channel
from app.channels.transports import Transports
from app.config.snapshot import Config
from app.db import BY_INDEX_ONLY
from app.egress.http import HttpClient
from app.egress.smtp import Mailer
from app.egress.trust import TrustStore
from app.errors import Unavailable
from app.outbox.health import Health
from app.outbox.lane import Lane
from app.outbox.leasing import lease_due
from app.outbox.metering import lease_metered
from app.outbox.model import Lease
from app.outbox.settling import give_back, settle
from app.runtime import Runtime, Work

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


class Courier:
    """One for each worker process, created after the fork."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        trust = TrustStore(runtime.settings.ca_bundle)
        self._transports = Transports(
            HttpClient(runtime.policy, trust),
            Mailer(runtime.policy, trust),
            runtime.secrets,
            runtime.settings,
            runtime.keyring,
        )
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
                self._take_round()
            except Unavailable:
                # Results stay in their lanes for the next round.
                if not self._transports.is_busy:
                    return True
            if not self._lanes:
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

    def _take_round(self) -> None:
        """One transaction: write what has ended, and lease more."""
        if self._is_stopping:
            for lane in self._lanes.values():
                lane.give_up_waiting()
        taken = self._runtime.run(self._exchange)
        for name, lane in self._lanes.items():
            _report(lane)
            lane.ended, lane.unsent = [], []
            channel = taken.config.enabled_channels.get(name)
            is_down = name in taken.healths and taken.healths[name].is_down
            if channel is None or (lane.is_paused and is_down):
                lane.give_up_waiting()
            lane.channel = channel or lane.channel
            lane.is_paused = False
        for lease in taken.leases:
            name = lease.first.channel
            if name not in self._lanes:
                self._lanes[name] = Lane(taken.config.channels[name])
            self._lanes[name].waiting.append(lease)
        self._lanes = {name: lane for name, lane in self._lanes.items() if not lane.is_empty}
        self._poll_seconds = POLL_SECONDS_WHILE_WAITING if taken.is_waiting else POLL_SECONDS

    def _exchange(self, work: Work) -> _Round:
        now, revision, failing = _decode(work.execute_sql(_LOOK_AROUND, {}).scalar_one())
        config = self._runtime.configs.at_head(work, revision)
        lanes = self._lanes.values()
        give_back(work, [lease for lane in lanes for lease in lane.unsent], now)
        ended = [attempt for lane in lanes for attempt in lane.ended]
        healths = {health.channel: health for health in failing}
        healths |= settle(work, ended, config.channels, now)
        rooms = [
            (one, room) for one in config.enabled_channels.values() if (room := self._room(one))
        ]
        leases = lease_due(work, [pair for pair in rooms if not pair[0].is_metered], healths, now)
        metered = [pair for pair in rooms if pair[0].is_metered]
        metered_leases, is_waiting = lease_metered(work, metered, healths, now)
        healths = {name: health for name, health in healths.items() if health.last_error}
        is_waiting |= any(name in config.enabled_channels for name in healths)
        return _Round(config, healths, leases + metered_leases, is_waiting)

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
