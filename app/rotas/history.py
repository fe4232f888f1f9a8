"""Rotas as they were, so that an edit does not change who was on call before it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

from sqlalchemy import select

from app.domain.config import kinds
from app.domain.config.unreadable import load_stored
from app.domain.rotas.rota import Rota
from app.domain.rotas.shifts import EarlierVersion, Timetable
from app.store.db import AnyRow, Transaction
from app.store.tables.config import config_items


def with_past(tx: Transaction, timetables: Iterable[Timetable], since: datetime) -> list[Timetable]:
    """Each gets the versions of its rota that were in force from that time on."""
    by_name = {one.rota.name: one for one in timetables}
    rows = defaultdict(list)
    if since < tx.now():
        stored = select(config_items).where(
            config_items.c.kind == kinds.ROTA.name, config_items.c.name.in_(by_name)
        )
        for row in tx.execute(stored.order_by(config_items.c.id.desc())):
            rows[row.name].append(row)
    return [
        replace(one, earlier=list(_earlier_versions(rows[name], since)))
        for name, one in by_name.items()
    ]


def _earlier_versions(newest_first: Sequence[AnyRow], since: datetime) -> Iterator[EarlierVersion]:
    for newer, row in pairwise(newest_first):
        was_deleted = row.until_revision != newer.since_revision
        if was_deleted or newer.saved_at is None or newer.saved_at <= since:
            return
        rota = load_stored(row.kind, row.name, row.spec)
        if isinstance(rota, Rota):
            yield EarlierVersion(rota, row.saved_at, newer.saved_at)
