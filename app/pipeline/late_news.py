"""Keeps what a run reports after its alert has ended. Nothing is decided or sent."""

import msgspec
from sqlalchemy import update

from app.domain.alerts.holding import Evidence, PageHold, RunNews
from app.store.db import Transaction
from app.store.rows import AlertRow
from app.store.tables.alerts import alerts


def add_to_ended_alert(tx: Transaction, alert: AlertRow, news: RunNews) -> None:
    if not (news.evidence or (news.tried and alert.hold)):
        return
    hold = msgspec.convert(alert.hold, PageHold) if alert.hold else None
    evidence = news.add_to(hold, msgspec.convert(alert.evidence or [], list[Evidence]))
    changed = {"hold": msgspec.to_builtins(hold), "evidence": msgspec.to_builtins(evidence)}
    tx.execute(update(alerts).where(alerts.c.id == alert.id).values(changed))
