"""What other features need in order to read flapping.

On a channel that is waiting for a held resolve, an alert that has ended still counts as firing.
"""

from datetime import datetime

from sqlalchemy import ColumnElement, and_, exists, select

from app.store.tables.alerts import alerts, flaps

_IS_ITS_FLAPPING = and_(flaps.c.key == alerts.c.key, flaps.c.flap_id == alerts.c.flap_id)

# For a query of `alerts`: the flapping that the alert belongs to is still going on.
STILL_FLAPS = and_(
    alerts.c.flap_id.is_not(None), exists().where(_IS_ITS_FLAPPING).correlate(alerts)
)


def ended_at_for(
    alert_id: ColumnElement[int], channel: ColumnElement[str] | str
) -> ColumnElement[datetime | None]:
    """When the alert ended, or null if the channel must still take it for firing."""
    is_held = exists().where(_IS_ITS_FLAPPING, flaps.c.held_channels.has_key(channel))
    query = select(alerts.c.resolved_at).where(
        alerts.c.id == alert_id, ~is_held.correlate_except(flaps)
    )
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
