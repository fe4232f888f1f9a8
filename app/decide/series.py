"""Works out what Prometheus's posts mean, from its earlier posts. This comes before `decide`.

The result is stored in each event, so a backtest does not need to repeat this step.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from app.decide.model import Input, State, input_of
from app.domain.alerts import series
from app.domain.alerts.model import RESENT_ALERT_LASTS
from app.domain.alerts.series import REMEMBERED_FOR, Series
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, RESOLVED, Event
from app.domain.sources.kinds.prometheus import PrometheusSource

# A limit for senders whose alerts end in the far future.
_LONGEST_MEMORY = timedelta(days=1)


# One key's series, by their ignored labels and their start.
_Known = dict[tuple[int, datetime | None], Series]
# A series before and after a post.
_Update = tuple[Series | None, Series]


def prometheus_source_of(config: Config, item: Input) -> PrometheusSource | None:
    """None unless the input has just been posted to such a source."""
    source = config.source(item.event.source) if item.is_fresh else None
    return source if isinstance(source, PrometheusSource) else None


def interpret_posts(
    config: Config, state: State, inputs: Sequence[Input], now: datetime
) -> Sequence[Input]:
    """The inputs, with each Prometheus alert's real status. It updates `state.series`."""
    sources = {
        position: source
        for position, item in enumerate(inputs)
        if (source := prometheus_source_of(config, item))
    }
    keys = {inputs[position].key for position in sources}
    known = {key: _recent_series(state, key, now) for key in keys}
    # Record them all first: a new label value may be listed after the old value's resolve.
    updates = {
        position: _record(known[inputs[position].key], inputs[position].event, source, now)
        for position, source in sources.items()
    }
    if not updates:
        return inputs
    state.series.update({key: list(its.values()) for key, its in known.items()})
    return [
        _interpreted(state, item, updates[position], now) if position in updates else item
        for position, item in enumerate(inputs)
    ]


def _record(known: _Known, event: Event, source: PrometheusSource, now: datetime) -> _Update:
    labels, variant = source.series_digests(event.labels)
    before = known.get((labels, event.starts_at))
    after = Series(
        labels=labels,
        variant=variant,
        starts_at=event.starts_at,
        ends_at=event.ends_at,
        received_at=before.received_at if before and before.ends_at == event.ends_at else now,
        forget_at=now + REMEMBERED_FOR,
        firing_until=None,
    )
    if series.is_firing(event, before, now):
        after.firing_until = series.firing_until(event, before, now) or now + RESENT_ALERT_LASTS
        after.forget_at = min(after.firing_until, now + _LONGEST_MEMORY) + REMEMBERED_FOR
        after.has_slow_clock = series.shows_slow_clock(event, before, now)
        if before is not None and before.firing_until is not None:
            after.has_joined = before.has_joined
        else:
            after.has_joined = series.joins_another(after, known.values(), now)
    elif before is None or before.firing_until is not None:
        _stop_earlier_starts(known, after, now)
    known[labels, event.starts_at] = after
    return before, after


def _recent_series(state: State, key: str, now: datetime) -> _Known:
    stored = state.series.get(key, ())
    return {(one.labels, one.starts_at): one for one in stored if now < one.forget_at}


def _stop_earlier_starts(known: _Known, ended: Series, now: datetime) -> None:
    """After a restart, Prometheus gives the same labels a new start, and resolves only that."""
    for other in known.values():
        is_later = other.starts_at and ended.ends_at and other.starts_at > ended.ends_at
        if other.labels == ended.labels and other.is_live(now) and not is_later:
            other.firing_until = now


def _interpreted(state: State, item: Input, update: _Update, now: datetime) -> Input:
    before, after = update
    if after.firing_until is not None:
        valid_until = (
            after.firing_until if after.ends_at not in (None, after.firing_until) else None
        )
        event = replace(
            item.event,
            status=FIRING,
            valid_until=valid_until,
            overlapped=after.has_joined,
            may_be_replaced=False,
        )
        return _with_event(item, event)
    is_first_resolve = before is not None and before.firing_until is not None
    others = state.series[item.key]
    alert_continues = series.alert_continues(after, others, now, is_first_resolve=is_first_resolve)
    event = replace(
        item.event,
        status=RESOLVED,
        overlapped=alert_continues or item.event.overlapped,
        may_be_replaced=is_first_resolve and item.event.may_be_replaced,
    )
    return replace(_with_event(item, event), is_repeat=before is not None and not is_first_resolve)


def _with_event(item: Input, event: Event) -> Input:
    if event == item.event:
        return item
    return input_of(item.cause, item.key, event, raw=item.raw, is_fresh=True)
