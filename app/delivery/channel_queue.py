"""One channel's queue in a dispatcher: its leased rows, and its sends in flight."""

import time
from collections import deque
from functools import partial

import structlog

from app.delivery.outbox.leasing import LEASE_SECONDS
from app.delivery.transports import Transports
from app.domain.channels.context import BadSecret
from app.domain.channels.model import Channel
from app.domain.messages.model import Attempt, Failure, Lease, Result, Urgency

log = structlog.get_logger()

LEASED_AT_ONCE = 256
# Rows that wait here this long are released, since more urgent ones may have arrived.
LONGEST_WAIT_SECONDS = 1
# Extra slots, so that slow sends cannot keep a critical alert waiting.
SLOTS_FOR_CRITICALS = 4


class ChannelQueue:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.ended: list[Attempt] = []
        self.unsent: list[Lease] = []
        # After a failure, no send starts until the channel's health has been updated.
        self.is_paused = False
        self._waiting: deque[Lease] = deque()
        self._waiting_since = 0.0
        self._in_flight: set[Lease] = set()

    @property
    def capacity(self) -> int:
        """How many more rows to lease. It waits until a whole batch is worth fetching."""
        if self.channel.is_throttled:
            # Rows queued here would later be sent in a burst, without their group's newer rows.
            return max(self.channel.most_in_flight - len(self._in_flight) - len(self._waiting), 0)
        is_running_low = len(self._waiting) < self.channel.most_in_flight
        return LEASED_AT_ONCE if is_running_low else 0

    @property
    def is_flowing(self) -> bool:
        return bool(self.ended and (self._waiting or self._in_flight))

    @property
    def is_empty(self) -> bool:
        return not (self._waiting or self.ended or self.unsent or self._in_flight)

    @property
    def expiring(self) -> list[Lease]:
        """The sends in flight that have used up a third of their lease."""
        soon = time.monotonic() + LEASE_SECONDS * 2 / 3
        return [lease for lease in self._in_flight if lease.expires < soon]

    def take(self, leases: list[Lease]) -> None:
        """`leases` must be sorted with the most urgent first."""
        if not self._waiting:
            self._waiting_since = time.monotonic()
        # Critical alerts go first, then the rest of the previous batch, then the new batch.
        together = [*self._waiting, *leases]
        self._waiting = deque(sorted(together, key=lambda lease: not _is_critical(lease)))

    def start_sends(self, transports: Transports) -> None:
        while self._waiting and not self.is_paused and self._has_slot_for(self._waiting[0]):
            lease = self._waiting.popleft()
            if lease.expires - time.monotonic() > LEASE_SECONDS / 3:
                self._send(lease, transports)
            else:
                # Another worker could take the row before this one could renew its lease.
                self.unsent.append(lease)

    def release_waiting(self) -> None:
        self.unsent += self._waiting
        self._waiting.clear()

    def release_if_slow(self) -> None:
        if self._waiting and time.monotonic() - self._waiting_since > LONGEST_WAIT_SECONDS:
            self.release_waiting()

    def _has_slot_for(self, lease: Lease) -> bool:
        extra = SLOTS_FOR_CRITICALS if _is_critical(lease) and not self.channel.is_throttled else 0
        return len(self._in_flight) < self.channel.most_in_flight + extra

    def _send(self, lease: Lease, transports: Transports) -> None:
        self._in_flight.add(lease)
        try:
            transports.send(self.channel, lease.messages, partial(self._on_result, lease))
        except BadSecret as problem:
            self._on_result(lease, Failure(str(problem)))
        except Exception:
            log.exception("message could not be rendered", delivery_id=lease.first.id)
            reason = "message could not be rendered"
            has_another_form = self.channel.has_plain_form
            self._on_result(
                lease, Failure(reason, is_about_message=True, is_body_refused=has_another_form)
            )

    def _on_result(self, lease: Lease, result: Result) -> None:
        self._in_flight.discard(lease)
        self.ended.append(Attempt(lease, result))
        if not isinstance(result, Failure):
            return
        self.is_paused |= not result.is_about_message
        log.warning(
            "delivery failed",
            delivery_id=lease.first.id,
            event_id=lease.first.event_id,
            channel=self.channel.name,
            reason=result.reason,
            detail=result.detail,
        )


def _is_critical(lease: Lease) -> bool:
    return lease.first.urgency is Urgency.TOP
