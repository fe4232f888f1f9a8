"""The sends that a dispatcher has started, and the results that it has yet to record."""

import time
from functools import partial

import structlog

from app.base import metrics
from app.base.secrets import BadSecret
from app.delivery.outbox.leasing import LEASE_SECONDS
from app.delivery.transports import NoAddress, Transports
from app.domain.channels.model import Channel
from app.domain.messages.model import Attempt, Delivered, Failure, Lease, Result

log = structlog.get_logger()


class Sends:
    def __init__(self) -> None:
        self.in_flight: set[Lease] = set()
        self.ended: list[Attempt] = []

    @property
    def expiring(self) -> list[Lease]:
        """The sends in flight that have used up a third of their lease."""
        soon = time.monotonic() + LEASE_SECONDS * 2 / 3
        return [lease for lease in self.in_flight if lease.expires < soon]

    def send(self, channel: Channel, lease: Lease, transports: Transports) -> None:
        self.in_flight.add(lease)
        try:
            transports.send(channel, lease.messages, partial(self._on_result, lease))
        except (BadSecret, NoAddress) as problem:
            self._on_result(lease, Failure(str(problem)))
        except Exception:
            log.exception("message could not be rendered", delivery_id=lease.first.id)
            reason = "message could not be rendered"
            has_another_form = channel.has_plain_form
            self._on_result(
                lease, Failure(reason, is_about_message=True, is_body_refused=has_another_form)
            )

    def note_recorded(self) -> None:
        """Call once the results are committed."""
        taken = [one.lease for one in self.ended if isinstance(one.result, Delivered)]
        metrics.DELIVERIES.labels("delivered").inc(len(taken))
        metrics.DELIVERIES.labels("failed").inc(len(self.ended) - len(taken))
        messages = [message for lease in taken for message in lease.messages]
        for channel in {message.channel for message in messages}:
            delivered = [one for one in messages if one.channel == channel]
            log.info(
                "messages delivered",
                channel=channel,
                delivery_ids=[message.id for message in delivered],
                event_ids=[message.event_id for message in delivered],
            )
        self.ended = []

    def _on_result(self, lease: Lease, result: Result) -> None:
        self.in_flight.discard(lease)
        self.ended.append(Attempt(lease, result))
        if isinstance(result, Failure):
            self._on_failure(lease, result)

    def _on_failure(self, lease: Lease, failure: Failure) -> None:
        log.warning(
            "delivery failed",
            delivery_id=lease.first.id,
            event_id=lease.first.event_id,
            channel=lease.first.channel,
            reason=failure.reason,
            # A mail server's words may repeat a person's private address.
            detail=failure.detail.replace(lease.first.address or "\0", "…"),
        )
