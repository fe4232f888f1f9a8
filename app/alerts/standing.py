"""SQL for whether an open alert needs attention, or is acknowledged, silenced or inhibited."""

from sqlalchemy import and_, exists, func, select, union

from app.domain.alerts.model import ACKNOWLEDGEMENT_LASTS
from app.domain.events.model import FIRING
from app.store.db import NOW
from app.store.tables.alerts import alerts
from app.store.tables.silences import silenced_alerts, silences

# Once for each statement, so that the planner can treat it as a constant.
NOW_ONCE = select(NOW).scalar_subquery()
_ACKNOWLEDGED_SINCE = select(NOW - ACKNOWLEDGEMENT_LASTS).scalar_subquery()
_IN_FORCE = select(silences.c.id).where(
    silences.c.starts_at <= NOW_ONCE, silences.c.expires_at > NOW_ONCE
)
_BY_SILENCE_IN_FORCE = silenced_alerts.c.silence_id.in_(_IN_FORCE)

SILENCED_IDS = select(silenced_alerts.c.alert_id).where(_BY_SILENCE_IN_FORCE)
IS_ACKNOWLEDGED = alerts.c.acknowledged_at > _ACKNOWLEDGED_SINCE
IS_UNACKNOWLEDGED = and_(alerts.c.state == FIRING, IS_ACKNOWLEDGED.is_not(True))
NEEDS_ATTENTION = and_(
    IS_UNACKNOWLEDGED,
    alerts.c.inhibited_by.is_(None),
    ~exists().where(silenced_alerts.c.alert_id == alerts.c.id, _BY_SILENCE_IN_FORCE),
)

# From three small indexes, since few of a storm's alerts may be among them.
_held = alerts.alias("held")
_HELD_IDS = union(
    select(_held.c.id).where(
        _held.c.state == FIRING, _held.c.acknowledged_at > _ACKNOWLEDGED_SINCE
    ),
    select(_held.c.id).where(_held.c.inhibited_by.is_not(None)),
    SILENCED_IDS,
)
IS_HELD = and_(
    alerts.c.id == func.any(func.array(_HELD_IDS.scalar_subquery())),
    alerts.c.resolved_at.is_(None),
)
