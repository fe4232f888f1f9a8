"""SQL for whether an open alert needs attention, or is acknowledged, silenced or inhibited."""

from sqlalchemy import and_, false, func, or_, select, union_all

from app.domain.alerts.model import ACKNOWLEDGEMENT_LASTS
from app.domain.events.model import FIRING
from app.store.alert_scans import MANY_ALERTS
from app.store.alert_search import Condition, has_id_in
from app.store.db import NOW, Transaction
from app.store.tables.alerts import alerts
from app.store.tables.silences import silenced_alerts, silences

# Once for each statement, so that the planner can treat it as a constant.
NOW_ONCE = select(NOW).scalar_subquery()
_IN_FORCE = select(silences.c.id).where(
    silences.c.starts_at <= NOW_ONCE, silences.c.expires_at > NOW_ONCE
)
_COVERED_IDS = select(silenced_alerts.c.alert_id)
SILENCED_IDS = _COVERED_IDS.where(silenced_alerts.c.silence_id.in_(_IN_FORCE))

_IS_FIRING = alerts.c.state == FIRING
_IS_INHIBITED = alerts.c.inhibited_by.is_not(None)


class Standing:
    """The conditions at this moment.

    They hold the time as a value, because a query that asks for it cannot run in parallel. Use
    those that involve silences within `reading_by_index`, which gives the memory to hash the ids.
    """

    def __init__(self, tx: Transaction) -> None:
        in_force = func.array(_IN_FORCE.scalar_subquery())
        self.now, silence_ids = tx.execute(select(NOW, in_force)).one()
        self._tx = tx
        self._silenced_ids = _COVERED_IDS.where(silenced_alerts.c.silence_id.in_(silence_ids))
        self.is_silenced: Condition = (
            alerts.c.id.in_(self._silenced_ids) if silence_ids else false()
        )
        self.is_acknowledged = alerts.c.acknowledged_at > self.now - ACKNOWLEDGEMENT_LASTS
        self.is_unacknowledged = and_(_IS_FIRING, self.is_acknowledged.is_not(True))
        self.needs_attention = and_(self.is_unacknowledged, ~_IS_INHIBITED, ~self.is_silenced)
        self.is_held = and_(_IS_FIRING, or_(self.is_acknowledged, _IS_INHIBITED, self.is_silenced))

    def is_held_if_few(self) -> Condition | None:
        """The same by id, from three small indexes, since few of a storm's alerts may be held."""
        # Asking by `state` or `resolved_at` would let the planner read every open alert.
        is_open = alerts.c.ending.is_(None)
        held = union_all(
            select(alerts.c.id).where(self.is_acknowledged, is_open),
            select(alerts.c.id).where(_IS_INHIBITED),
            self._silenced_ids,
        )
        ids = self._tx.execute(held.limit(MANY_ALERTS)).scalars().all()
        return and_(has_id_in(ids), is_open) if len(ids) < MANY_ALERTS else None
