"""Tells people when PostgreSQL cannot be written. Only these messages skip the outbox."""

from datetime import datetime, timedelta
from functools import cached_property, partial

import structlog
from msgspec.structs import replace

from app.base.errors import Unavailable
from app.delivery.contacts.health import ContactKey
from app.delivery.outage_recipients import places_to_tell
from app.delivery.transports import Transports
from app.domain.alerts.model import Ending
from app.domain.channels.model import Channel
from app.domain.events.model import FIRING, Event
from app.domain.events.severity import CRITICAL
from app.domain.messages.model import DeliveryKind, Failure, Message, Result
from app.store.runtime import Runtime
from app.store.writable import prove_writable

log = structlog.get_logger()

REPORTED_AFTER = timedelta(minutes=1)
# Every worker uses this one, so a paging service keeps one incident.
INCIDENT_KEY = "tocsin-database-unwritable"
# The recovery notice is retried for this long.
RECOVERY_TRIED_FOR = timedelta(hours=24)
# Calls and SMS cannot be counted against their limits now, so each gets one attempt in this time.
PHONES_REST_FOR = timedelta(minutes=15)


class DatabaseWatch:
    """Call `check` every few seconds, from one thread."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._failing_since: datetime | None = None
        self._notice: Message | None = None
        # Channels that still need the notice, and channels that may have got the outage notice.
        # A channel's own address has no person.
        self._to_notify: dict[ContactKey, Channel] = {}
        self._tried: dict[ContactKey, Channel] = {}
        self._phoned_at: datetime | None = None

    def check(self, now: datetime) -> None:
        try:
            self._runtime.run(prove_writable)
            # Cache the configuration now, since it cannot be read during an outage.
            self._runtime.current_config()
        except Unavailable as error:
            self._note_failure(str(error), now)
        else:
            self._note_success(now)
        if self._notice is not None and self._to_notify:
            self._send(self._notice)

    def _note_failure(self, cause: str, now: datetime) -> None:
        since = self._failing_since = self._failing_since or now
        is_reported = self._notice is not None and not self._notice.is_resolved
        if now - since >= REPORTED_AFTER and not is_reported:
            log.error("PostgreSQL cannot be written; notifying channels directly", cause=cause)
            self._report(_outage_notice(cause, since, now), now)

    def _note_success(self, now: datetime) -> None:
        self._failing_since = None
        if self._notice is None:
            return
        if not self._notice.is_resolved:
            self._notice, self._to_notify = _recovery_notice(self._notice, now), dict(self._tried)
        elif not self._to_notify or now - self._notice.queued_at > RECOVERY_TRIED_FOR:
            self._notice, self._to_notify, self._tried = None, {}, {}

    def _report(self, notice: Message, now: datetime) -> None:
        self._notice = notice
        places = places_to_tell(self._runtime.configs.cached, notice.about, now)
        self._to_notify = {place: one for place, one in places.items() if not one.limit_per_person}
        self._tried |= self._to_notify
        if self._phoned_at is None or now - self._phoned_at >= PHONES_REST_FOR:
            self._phoned_at, self._to_notify = now, places

    def _send(self, notice: Message) -> None:
        for place, channel in list(self._to_notify.items()):
            message = replace(notice, recipient=place.person, address=place.address or None)
            try:
                self._transports.send(channel, [message], partial(self._note_result, place))
            except Exception as error:
                self._note_result(place, Failure(str(error)))
        while self._transports.is_busy:
            self._transports.advance(0.1)

    def _note_result(self, place: ContactKey, result: Result) -> None:
        if isinstance(result, Failure):
            channel = place.channel
            log.warning("notice about PostgreSQL failed", channel=channel, reason=result.reason)
        if not isinstance(result, Failure) or self._to_notify[place].limit_per_person:
            del self._to_notify[place]

    @cached_property
    def _transports(self) -> Transports:
        return Transports(self._runtime)


def _outage_notice(cause: str, since: datetime, now: datetime) -> Message:
    event = Event(
        source="tocsin",
        kind="database",
        name="DatabaseUnwritable",
        status=FIRING,
        severity=CRITICAL,
        summary=f"Tocsin cannot write to PostgreSQL, so it cannot receive or send alerts. {cause}",
    )
    return Message(
        id=_id_at(now),
        channel="",
        kind=DeliveryKind.FIRED,
        key=INCIDENT_KEY,
        attempts=0,
        queued_at=now,
        started_at=since,
        fired_at=now,
        event=event,
    )


def _recovery_notice(outage: Message, now: datetime) -> Message:
    event = replace(outage.about, summary="Tocsin can write to PostgreSQL again.")
    ending = {"resolved_at": now, "ending": Ending.RESOLVED, "kind": DeliveryKind.RESOLVED}
    return replace(outage, id=_id_at(now), queued_at=now, event=event, **ending)


def _id_at(moment: datetime) -> int:
    """Receivers drop an id that they have seen, and no row has a negative one."""
    return -int(moment.timestamp() * 1000)
