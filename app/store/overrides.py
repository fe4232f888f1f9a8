"""Ends overrides. The caller raises the revision, so that every process sees the change."""

from datetime import datetime

from sqlalchemy import ColumnElement, delete, update

from app.store.db import Transaction
from app.store.tables.rotas import rota_overrides


def this_second(tx: Transaction) -> datetime:
    """Clients write times in whole seconds, and must find a change that they have just made."""
    return tx.now().replace(microsecond=0)


def end_overrides(tx: Transaction, which: ColumnElement[bool]) -> None:
    """The part that has passed stays, so that calendars and backtests show what happened."""
    now = this_second(tx)
    tx.execute(delete(rota_overrides).where(which, rota_overrides.c.starts_at >= now))
    running = update(rota_overrides).where(which, rota_overrides.c.ends_at > now)
    tx.execute(running.values(ends_at=now))
