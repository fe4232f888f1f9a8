"""Reads when Tocsin could receive posts. `app/intake/listening.py` records it."""

from sqlalchemy import select

from app.domain.alerts.listening import Listening
from app.store.db import Transaction
from app.store.tables.sources import listening


def read_listening(tx: Transaction) -> Listening:
    return Listening(*tx.execute(select(listening.c.since, listening.c.until)).one())
