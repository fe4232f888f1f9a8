"""Counts the alerts and fields that a log source drops, so that its owner can see them."""

from collections.abc import Mapping
from typing import TypedDict

import structlog
from sqlalchemy import select

from app.decide.model import LogLoss
from app.store.db import Transaction, upsert
from app.store.tables.sources import log_losses

log = structlog.get_logger()

MOST_NAMES = 100


class LossesView(TypedDict):
    dropped_alerts: int
    dropped_fields: list[str]


def losses_of(tx: Transaction, source: str) -> LossesView:
    row = tx.execute(select(log_losses).where(log_losses.c.source == source)).first()
    return {
        "dropped_alerts": row.alerts_over_cap if row else 0,
        "dropped_fields": row.field_names if row else [],
    }


def add_losses(tx: Transaction, losses: Mapping[str, LogLoss]) -> None:
    for source, loss in sorted(losses.items()):
        tx.advisory_lock(f"losses of {source}")
        if loss.has_reached_cap:
            log.warning("alert queue full; alerts are logged only until tomorrow", source=source)
        before = losses_of(tx, source)
        names = dict.fromkeys([*before["dropped_fields"], *sorted(loss.field_names)])
        row = {
            "source": source,
            "alerts_over_cap": before["dropped_alerts"] + loss.alerts_over_cap,
            "field_names": list(names)[-MOST_NAMES:],
        }
        upsert(tx, log_losses, [row])
