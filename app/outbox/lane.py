"""One channel's share of a courier: its leased rows, and its sends in flight."""

import time
from collections import deque
from functools import partial

import structlog

from app.channels.model import Channel
from app.channels.transports import BadSecret, Transports
from app.outbox.model import Attempt, Failure, Lease

log = structlog.get_logger()

LEASED_AT_ONCE = 256


class Lane:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.waiting: deque[Lease] = deque()
        self.ended: list[Attempt] = []
        self.unsent: list[Lease] = []
        # Nothing more starts until the receiver's failure has been judged.
        self.is_paused = False
        self._in_flight = 0

    @property
    def room(self) -> int:
        """How many more rows to lease. It waits until a whole batch is worth fetching."""
        if self.channel.is_metered:
            # What waited here would later leave in a burst, and without its group's newer rows.
            return max(self.channel.most_in_flight - self._in_flight - len(self.waiting), 0)
        is_running_low = len(self.waiting) < self.channel.most_in_flight
        return LEASED_AT_ONCE if is_running_low else 0

    @property
    def is_flowing(self) -> bool:
        return bool(self.ended and (self.waiting or self._in_flight))

    @property
    def is_empty(self) -> bool:
        return not (self.waiting or self.ended or self.unsent or self._in_flight)

    def start_sends(self, transports: Transports) -> None:
        latest_end = time.monotonic() + self.channel.longest_send_seconds
        while self.waiting and self._in_flight < self.channel.most_in_flight and not self.is_paused:
            lease = self.waiting.popleft()
            if lease.expires > latest_end:
                self._send(lease, transports)
            else:
                # Another worker could take the row while this send was still under way.
                self.unsent.append(lease)

    def give_up_waiting(self) -> None:
        self.unsent += self.waiting
        self.waiting.clear()

    def _send(self, lease: Lease, transports: Transports) -> None:
        self._in_flight += 1
        try:
            self.channel.send(lease.messages, transports, partial(self._ended, lease))
        except BadSecret as problem:
            self._ended(lease, Failure(str(problem)))
        except Exception:
            log.exception("message could not be rendered", delivery_id=lease.first.id)
            self._ended(lease, Failure("message could not be rendered", is_about_message=True))

    def _ended(self, lease: Lease, failure: Failure | None) -> None:
        self._in_flight -= 1
        self.ended.append(Attempt(lease, failure))
        if failure is None:
            return
        self.is_paused |= not failure.is_about_message
        log.warning(
            "delivery failed",
            delivery_id=lease.first.id,
            event_id=lease.first.event_id,
            channel=self.channel.name,
            reason=failure.reason,
            detail=failure.detail,
        )
