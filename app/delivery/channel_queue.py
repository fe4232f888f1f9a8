"""One channel's queue in a dispatcher: its leased rows, and its sends in flight."""

import time
from collections import deque

from app.delivery.in_flight import Sends
from app.delivery.outbox.leasing import LEASE_SECONDS
from app.delivery.transports import Transports
from app.domain.channels.model import Channel
from app.domain.messages.model import Failure, Lease, Urgency

LEASED_AT_ONCE = 512
# Rows that wait here this long are released, since more urgent ones may have arrived.
LONGEST_WAIT_SECONDS = 1
# Extra slots, so that slow sends cannot keep a critical alert waiting.
SLOTS_FOR_CRITICALS = 4


class ChannelQueue(Sends):
    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self.channel = channel
        self.unsent: list[Lease] = []
        # After a failure, no send starts until the channel's health has been updated.
        self.is_paused = False
        self._waiting: deque[Lease] = deque()
        self._waiting_since = 0.0

    @property
    def capacity(self) -> int:
        """How many more rows to lease. It waits until a whole batch is worth fetching."""
        if self.channel.is_throttled:
            # Rows queued here would later be sent in a burst, without their group's newer rows.
            return max(self.channel.most_in_flight - len(self.in_flight) - len(self._waiting), 0)
        is_running_low = len(self._waiting) < self.channel.most_in_flight
        return LEASED_AT_ONCE if is_running_low else 0

    @property
    def is_flowing(self) -> bool:
        return bool(self.ended and (self._waiting or self.in_flight))

    @property
    def is_empty(self) -> bool:
        return not (self._waiting or self.ended or self.unsent or self.in_flight)

    def take(self, leases: list[Lease]) -> None:
        """`leases` must be sorted with the most urgent first."""
        if not self._waiting:
            self._waiting_since = time.monotonic()
        # Critical alerts go first, then the rest of the previous batch, then the new batch.
        together = [*self._waiting, *leases]
        self._waiting = deque(sorted(together, key=_is_critical, reverse=True))

    def start_sends(self, transports: Transports) -> None:
        while self._waiting and not self.is_paused and self._has_slot_for(self._waiting[0]):
            lease = self._waiting.popleft()
            if lease.expires - time.monotonic() > LEASE_SECONDS / 3:
                self.send(self.channel, lease, transports)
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
        free = self.channel.most_in_flight - len(self.in_flight)
        if free > 0 or self.channel.is_throttled:
            return free > 0
        return _is_critical(lease) and free + SLOTS_FOR_CRITICALS > 0

    def _on_failure(self, lease: Lease, failure: Failure) -> None:
        super()._on_failure(lease, failure)
        self.is_paused |= not failure.is_about_message


def _is_critical(lease: Lease) -> bool:
    return lease.first.urgency is Urgency.TOP
