"""Empties the outbox: one loop that serves every channel."""

import threading
import time
from dataclasses import dataclass
from datetime import datetime

import msgspec
import structlog

from app import metrics
from app.channels.model import Transports
from app.config.snapshot import Config
from app.db import BY_INDEX_ONLY
from app.egress.http import HttpClient
from app.egress.trust import TrustStore
from app.errors import Unavailable
from app.outbox.health import Health
from app.outbox.lane import LEASED_AT_ONCE, Lane
from app.outbox.leasing import lease_due
from app.outbox.model import Lease
from app.outbox.settling import give_back, settle
from app.runtime import Runtime, Work

log = structlog.get_logger()

# While sends are in flight, how often results are written and new rows are looked for.
ROUND_SECONDS = 0.02
POLL_SECONDS = 1.0
POLL_SECONDS_WHILE_FAILING = 0.1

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


class Courier:
    """One for each worker process, created after the fork."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        http = HttpClient(runtime.policy, TrustStore(runtime.settings.ca_bundle))
        self._transports = Transports(http, runtime.secrets, runtime.settings, runtime.keyring)
        self._lanes: dict[str, Lane] = {}
        self._turn = threading.Lock()
        self._has_leftovers = threading.Event()
        self._is_stopping = False
        self._poll_seconds = POLL_SECONDS

    def drain(self, seconds: float = 10) -> None:
        """Send what is due. What is left after `seconds` is handed to the polling thread."""
        # A thread that keeps its turn for longer than this is looking for new rows itself.
        if not self._turn.acquire(timeout=3 * ROUND_SECONDS):
            return
        try:
            self._serve(until=time.monotonic() + seconds)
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
        self._is_stopping = True
        with self._turn:
            if self._lanes:
                self._serve(until=float("inf"))

    def _serve(self, until: float) -> None:
        http = self._transports.http
        while time.monotonic() < until:
            try:
                self._take_round()
            except Unavailable:
                # Results stay in their lanes for the next round.
                if not http.is_busy:
                    return
            if not self._lanes:
                return
            self._send_for(ROUND_SECONDS)
        self._has_leftovers.set()

    def _send_for(self, seconds: float) -> None:
        http = self._transports.http
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            for lane in self._lanes.values():
                lane.start_sends(self._transports)
            if not http.is_busy:
                return
            http.advance(left)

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
            name = lease.message.channel
            if name not in self._lanes:
                self._lanes[name] = Lane(taken.config.channels[name])
            self._lanes[name].waiting.append(lease)
        self._lanes = {name: lane for name, lane in self._lanes.items() if not lane.is_empty}
        is_failing = any(name in taken.config.enabled_channels for name in taken.healths)
        self._poll_seconds = POLL_SECONDS_WHILE_FAILING if is_failing else POLL_SECONDS

    def _exchange(self, work: Work) -> _Round:
        now, revision, failing = _decode(work.execute_sql(_LOOK_AROUND, {}).scalar_one())
        config = self._runtime.configs.at_head(work, revision)
        lanes = self._lanes.values()
        give_back(work, [lease for lane in lanes for lease in lane.unsent])
        ended = [attempt for lane in lanes for attempt in lane.ended]
        healths = {health.channel: health for health in failing}
        healths |= settle(work, ended, config.channels, now)
        rooms = {
            channel: room
            for name, channel in config.enabled_channels.items()
            if (room := self._room(name))
        }
        leases = lease_due(work, rooms, healths, now)
        return _Round(config, {n: h for n, h in healths.items() if h.last_error}, leases)

    def _room(self, channel: str) -> int:
        if self._is_stopping:
            return 0
        return self._lanes[channel].room if channel in self._lanes else LEASED_AT_ONCE


def _report(lane: Lane) -> None:
    delivered = [attempt.lease.message for attempt in lane.ended if attempt.failure is None]
    metrics.DELIVERIES.labels("delivered").inc(len(delivered))
    metrics.DELIVERIES.labels("failed").inc(len(lane.ended) - len(delivered))
    if delivered:
        log.info(
            "messages delivered",
            channel=lane.channel.name,
            delivery_ids=[message.id for message in delivered],
            event_ids=[message.event_id for message in delivered],
        )
