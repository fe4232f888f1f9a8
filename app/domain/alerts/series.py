"""What Prometheus means by a post, whatever its clock says.

A series is one label set with one start. Replicas, and the values of an ignored label, are
several series of one alert. Prometheus sends no status. While a series fires, each post moves its
end to 4 minutes ahead, by Prometheus's clock. Once it has resolved, the end stays where it is.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

import msgspec

from app.domain.events.model import FIRING, Event

# With Prometheus's default resend delay, and rules that are evaluated at least once a minute.
VALIDITY = timedelta(minutes=4)
RESEND_DELAY = timedelta(minutes=1)
# Prometheus repeats a resolve for 15 minutes.
REMEMBERED_FOR = timedelta(minutes=20)

_LONGEST_VALIDITY = timedelta(hours=1)
_ROUNDING = timedelta(seconds=1)
_TIME_IN_TRANSIT = timedelta(seconds=5)


class Series(msgspec.Struct, kw_only=True, array_like=True, gc=False):
    """It is stored by position. The fields that change with each post come last."""

    # A digest of its ignored labels. `variant` is the same, without those that name a replica.
    labels: int
    variant: int
    has_slow_clock: bool = False
    # It began while another series of the alert was firing.
    has_joined: bool = False
    starts_at: datetime | None
    ends_at: datetime | None
    # When this end first arrived. This and the next two are by Tocsin's clock.
    received_at: datetime
    forget_at: datetime
    # None once it has resolved.
    firing_until: datetime | None

    def is_live(self, now: datetime) -> bool:
        return self.firing_until is not None and now < self.firing_until


def has_end_passed(event: Event, now: datetime) -> bool:
    return event.status != FIRING or (event.ends_at is not None and event.ends_at <= now)


def is_firing(event: Event, last: Series | None, now: datetime) -> bool:
    """`last` is what the series' previous post said."""
    has_passed = has_end_passed(event, now)
    if event.starts_at is None or event.ends_at is None:
        return not has_passed
    if last is None or last.ends_at is None:
        return not has_passed or (last is None and _is_first_post(event))
    was_firing = last.firing_until is not None
    elapsed, advance = now - last.received_at, event.ends_at - last.ends_at
    # How much closer the end has come: about zero between two firings, and about VALIDITY
    # between a firing and its resolve.
    end_came_closer = elapsed - advance
    if not advance:
        is_sent_twice = last.has_slow_clock and elapsed < RESEND_DELAY / 2
        return was_firing and (not has_passed or is_sent_twice)
    if advance < timedelta():
        is_fast_clocks_resolve = abs(end_came_closer - VALIDITY) < VALIDITY / 2
        return was_firing and not has_passed and not is_fast_clocks_resolve
    if not has_passed:
        return True
    if was_firing:
        return last.has_slow_clock and end_came_closer < VALIDITY / 2
    # An end that moves with the clock means firing, unless a script sends "now" each time.
    return abs(end_came_closer) < advance / 2 and now - event.ends_at > _TIME_IN_TRANSIT


def shows_slow_clock(firing: Event, last: Series | None, now: datetime) -> bool:
    if firing.ends_at is None or firing.ends_at - now >= VALIDITY - RESEND_DELAY:
        return False
    was_slow = last is not None and last.has_slow_clock
    return was_slow or has_end_passed(firing, now) or _is_first_post(firing)


def firing_until(firing: Event, last: Series | None, now: datetime) -> datetime | None:
    """The firing's end time, extended if it would pass before the next post can arrive."""
    if firing.ends_at is None or firing.ends_at - now >= VALIDITY - RESEND_DELAY:
        return firing.ends_at
    advance = firing.ends_at - last.ends_at if last and last.ends_at else timedelta()
    four_posts = 4 * min(max(advance, timedelta()), _LONGEST_VALIDITY / 4)
    if shows_slow_clock(firing, last, now):
        return now + max(four_posts, VALIDITY)
    return max(firing.ends_at, now + min(four_posts, VALIDITY))


def joins_another(new: Series, others: Iterable[Series], now: datetime) -> bool:
    """Whether a series with other labels was firing when this one began."""
    return any(
        other.labels != new.labels
        and (other.is_live(now) or _is_in_order(new.starts_at, other.ends_at))
        for other in others
    )


def alert_continues(
    ended: Series, others: Iterable[Series], now: datetime, *, is_first_resolve: bool
) -> bool:
    """Whether the alert goes on without this series.

    One replica's resolve counts for all replicas, but only the first time that it arrives.
    """
    for other in others:
        is_resolved_too = is_first_resolve and other.variant == ended.variant
        is_still_firing = other.is_live(now) and not is_resolved_too
        is_successor = _is_in_order(ended.ends_at, other.starts_at)
        if other.labels != ended.labels and (is_still_firing or is_successor):
            return True
    return False


def _is_in_order(first: datetime | None, second: datetime | None) -> bool:
    return first is not None and second is not None and first <= second


def _is_first_post(event: Event) -> bool:
    """Prometheus first sends an alert at the moment that it starts."""
    if event.starts_at is None or event.ends_at is None:
        return False
    return abs(event.ends_at - event.starts_at - VALIDITY) < _ROUNDING
