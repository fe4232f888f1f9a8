"""Counts the starts of rules' jobs, apart from their decisions: a job may wait long between them.

Callers must not overlap when they count. Jobs are started under one lock.
"""

from datetime import datetime

from sqlalchemy import func, insert, select

from app.domain.rules.guardrails import Budget
from app.store.db import Transaction
from app.store.tables.rules import rule_fires


def read_starts(tx: Transaction, account: str, reach: int) -> Budget:
    """The account's last start, and its `reach`th last."""
    its_own = rule_fires.c.account == _stored_as(account)
    last = select(func.max(rule_fires.c.number)).where(its_own).correlate(None).scalar_subquery()
    wanted = rule_fires.c.number.in_([last, last - reach + 1])
    rows = tx.execute(select(rule_fires.c.number, rule_fires.c.fired_at).where(its_own, wanted))
    return Budget({row.number: row.fired_at for row in rows})


def count_start(tx: Transaction, account: str, now: datetime, event_id: int) -> None:
    number = read_starts(tx, account, 1).count + 1
    row = {"account": _stored_as(account), "number": number, "fired_at": now, "event_id": event_id}
    tx.execute(insert(rule_fires).values(row))


def _stored_as(account: str) -> str:
    return f"(starts) {account}"
