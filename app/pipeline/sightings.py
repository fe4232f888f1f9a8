"""Keeps what each repeat changes in one narrow row, so that the alert's own row stays as it is."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from itertools import chain
from typing import NamedTuple

import msgspec

from app.decide.model import Changes, State
from app.domain.alerts.series import Series

_pack = msgspec.msgpack.Encoder().encode
unpack_series = msgspec.msgpack.Decoder(list[Series]).decode
# How PostgreSQL begins a bytea in JSON.
_HEX = "\\x"


class Sighting(msgspec.Struct, omit_defaults=True, gc=False):
    """A row of `sightings`."""

    key: str
    alert_id: int | None = None
    series: str | None = None
    last_seen_at: datetime | None = None
    repeats: int = 0
    expires_at: datetime | None = None
    anchor_at: datetime | None = None
    forget_at: datetime | None = None


class ChangedSightings(NamedTuple):
    existing: list[Sighting]
    maybe_new: list[Sighting]


def add_to_state(state: State, stored: Iterable[Sighting]) -> None:
    for sighting in stored:
        key = sighting.key
        if sighting.series is not None:
            state.series[key] = unpack_series(bytes.fromhex(sighting.series.removeprefix(_HEX)))
        if sighting.last_seen_at is not None and (alert := state.alerts.get(key)):
            alert.last_seen_at, alert.repeats = sighting.last_seen_at, sighting.repeats
            alert.expires_at, alert.anchor_at = sighting.expires_at, sighting.anchor_at


def changed_sightings(
    stored: Mapping[str, Sighting], state: State, changes: Changes, now: datetime
) -> ChangedSightings:
    """`state` is as the decision left it."""
    expiring = (alert.key for alert in changes.opened.values() if alert.expires_at)
    changed = (alert.key for alert in changes.changed.values() if alert.expires_at)
    repeated = (alert.key for alert in changes.repeated.values())
    rows = ChangedSightings([], [])
    for key in dict.fromkeys(chain(stored, state.series, expiring, changed, repeated)):
        before, after = stored.get(key), _sighting_of(key, state, now)
        if after != before:
            # Retention may be deleting a row that has no open alert.
            (rows.existing if before and before.alert_id else rows.maybe_new).append(after)
    return rows


def _sighting_of(key: str, state: State, now: datetime) -> Sighting:
    series = state.series.get(key)
    packed = _HEX + _pack(series).hex() if series else None
    if (alert := state.alerts.get(key)) is None:
        forget_at = max((one.forget_at for one in series or ()), default=now)
        return Sighting(key, series=packed, forget_at=forget_at)
    return Sighting(
        key, alert.id, packed, alert.last_seen_at, alert.repeats, alert.expires_at, alert.anchor_at
    )
