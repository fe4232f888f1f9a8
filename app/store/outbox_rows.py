"""Finding and ending outbox rows."""

from sqlalchemy import ColumnElement, and_, case, func, update

from app.domain.messages.model import DeliveryState
from app.store.db import NOW, Transaction
from app.store.tables.outbox import deliveries

# The condition on `turn` lets the query use the index of pending rows.
IS_PENDING = and_(deliveries.c.turn.is_not(None), deliveries.c.state == DeliveryState.PENDING)


def in_state(state: str) -> ColumnElement[bool]:
    return IS_PENDING if state == DeliveryState.PENDING else deliveries.c.state == state


def finish(
    tx: Transaction,
    state: DeliveryState,
    reason: str,
    *which: ColumnElement[bool],
    **more: object,
) -> list[int]:
    """End rows without sending them. A send already in flight loses its lease."""
    ended = update(deliveries).where(*which).returning(deliveries.c.id)
    values = dict.fromkeys(("lease_token", "leased_until", "turn", "turn_key"))
    ended = ended.values(state=state, last_error=reason, finished_at=NOW, **values, **more)
    return list(tx.execute(ended).scalars())


# For `finish`, where the rows may be in flight: such a send may still arrive.
ATTEMPTED_IF_LEASED = case(
    (deliveries.c.lease_token.is_(None), deliveries.c.last_attempt_at),
    else_=func.coalesce(deliveries.c.last_attempt_at, NOW),
)
