"""Keeps count of what a log source leaves out, so that its owner can see it."""

from collections.abc import Mapping

import structlog
from sqlalchemy import select

from app.decide.model import LogLoss
from app.store.db import Transaction, upsert
from app.store.paging import View
from app.store.tables.log_alerts import log_losses

log = structlog.get_logger()

MOST_NAMES = 100


def losses_of(tx: Transaction, source: str) -> View:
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
