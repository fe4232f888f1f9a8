"""What other features need in order to read flapping.

On a channel that is waiting for a held resolve, an alert that has ended still counts as firing.
"""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, and_, case, exists, func, select

from app.store.tables.alerts import alerts, flaps

_IS_ITS_FLAPPING = and_(flaps.c.key == alerts.c.key, flaps.c.flap_id == alerts.c.flap_id)
_HAS_FLAPPED = alerts.c.flap_id.is_not(None)


def _while_flapping(value: ColumnElement[Any]) -> ColumnElement[Any]:
    query = select(value).select_from(flaps).where(_IS_ITS_FLAPPING).correlate(alerts)
    return case((_HAS_FLAPPED, query.scalar_subquery()))


_latest = alerts.alias("latest_flap")
_acknowledged_at = select(_latest.c.acknowledged_at).where(_latest.c.id == flaps.c.alert_id)

LATEST_FLAP_ID = _while_flapping(flaps.c.alert_id)
# For a query of `alerts`: the flapping that the alert belongs to is still going on.
STILL_FLAPS = LATEST_FLAP_ID.is_not(None)
# Each is null unless that is so.
FLAPPING_COLUMNS = (
    LATEST_FLAP_ID.label("latest_flap_id"),
    _while_flapping(_acknowledged_at.correlate(flaps).scalar_subquery()).label(
        "latest_flap_acknowledged_at"
    ),
    _while_flapping(case((flaps.c.ended_alert.is_not(None), flaps.c.settles_at))).label(
        "resolve_held_until"
    ),
)

_ended_flaps = select(flaps.c.alert_id).where(
    flaps.c.flap_id.is_not(None), flaps.c.ended_alert.is_not(None)
)
# The latest flap has ended, and its resolve is held.
IS_BETWEEN_FLAPS = alerts.c.id == func.any(func.array(_ended_flaps.scalar_subquery()))


def is_resolve_held(channel: ColumnElement[str] | str) -> ColumnElement[bool]:
    """For a query of `alerts`."""
    is_held = exists().where(_IS_ITS_FLAPPING, flaps.c.held_channels.has_key(channel))
    return and_(_HAS_FLAPPED, is_held.correlate_except(flaps))


def ended_at_for(
    alert_id: ColumnElement[int], channel: ColumnElement[str] | str
) -> ColumnElement[datetime]:
    """When the alert ended, or null if the channel must still take it for firing."""
    query = select(alerts.c.resolved_at).where(alerts.c.id == alert_id, ~is_resolve_held(channel))
    return query.correlate_except(alerts).scalar_subquery()


def is_resolve_held_sql(alert: str, channel: str) -> str:
    """`alert` is the name of a row of `alerts`."""
    return f"""({alert}.flap_id IS NOT NULL AND EXISTS (
        SELECT FROM flaps
        WHERE key = {alert}.key AND flap_id = {alert}.flap_id AND held_channels ? {channel}
        OFFSET 0
    ))"""


def ended_flaps_sql(row: str) -> str:
    """The ended alerts from the first flap on. `row` names a row of `alerts` or of `flaps`."""
    return f"""(
        SELECT id, supersedes FROM alerts AS flap
        WHERE flap.key = {row}.key AND flap.id >= {row}.flap_id AND flap.resolved_at IS NOT NULL
            AND flap.flap_id = {row}.flap_id
        OFFSET 0
    )"""
