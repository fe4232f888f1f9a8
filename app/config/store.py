"""Reads and writes revisions of the configuration."""

import threading
from collections import defaultdict
from typing import Any

from sqlalchemy import ColumnElement, and_, insert, or_, select, update

from app.config.kinds import KINDS, ConfigKind, Spec
from app.config.snapshot import Config
from app.config.tables import config_head, config_items
from app.db import NOW, Transaction
from app.silences.model import Silence, silence_from
from app.silences.tables import silences

_REVISION = select(config_head.c.revision)


class ConfigCache:
    """One process's copy of the configuration, reloaded when the revision moves."""

    def __init__(self) -> None:
        self.cached = Config(-1, {})
        self._loading = threading.Lock()
        # A row never changes, so what was built from it serves every revision that has it.
        self._built: dict[int, Any] = {}

    def current(self, tx: Transaction) -> Config:
        return self.at_head(tx, tx.execute(_REVISION).scalar_one())

    def at_head(self, tx: Transaction, revision: int) -> Config:
        """The configuration, given a committed revision just read from the head."""
        if (config := self.cached).revision == revision:
            return config
        with self._loading:
            if self.cached.revision != revision:
                items, self._built = self._load_items(tx, revision)
                self.cached = Config(revision, items, _load_silences(tx))
            return self.cached

    def as_it_was(self, tx: Transaction, revision: int) -> Config:
        """A past revision, without its silences."""
        if (config := self.cached).revision == revision:
            return config
        return Config(revision, self._load_items(tx, revision)[0])

    def _load_items(
        self, tx: Transaction, revision: int
    ) -> tuple[dict[str, dict[str, Any]], dict[int, Any]]:
        rows = tx.execute(select(config_items).where(part_of(revision)))
        items: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        built = {}
        for row in rows:
            built[row.id] = self._built.get(row.id) or KINDS[row.kind].load(row.spec)
            items[row.kind][row.name] = built[row.id]
        return dict(items), built


def part_of(revision: int) -> ColumnElement[bool]:
    until = config_items.c.until_revision
    return and_(config_items.c.since_revision <= revision, or_(until.is_(None), until > revision))


def raise_revision(tx: Transaction) -> int:
    raised = update(config_head).values(revision=config_head.c.revision + 1)
    revision: int = tx.execute(raised.returning(config_head.c.revision)).scalar_one()
    return revision


def begin_change(tx: Transaction, cache: ConfigCache) -> Config:
    """Take the writers' turn, and return the configuration that is about to be replaced."""
    return cache.at_head(tx, raise_revision(tx) - 1)


def save(tx: Transaction, kind: ConfigKind, name: str, spec: Spec, revision: int) -> None:
    remove(tx, kind, name, revision)
    tx.execute(
        insert(config_items).values(kind=kind.name, name=name, spec=spec, since_revision=revision)
    )


def remove(tx: Transaction, kind: ConfigKind, name: str, revision: int) -> None:
    tx.execute(
        update(config_items)
        .where(config_items.c.kind == kind.name, config_items.c.name == name)
        .where(config_items.c.until_revision.is_(None))
        .values(until_revision=revision)
    )


def _load_silences(tx: Transaction) -> list[Silence]:
    in_force = silences.c.expires_at > select(NOW).scalar_subquery()
    rows = tx.execute(select(silences).where(in_force).order_by(silences.c.id))
    return [silence_from(row) for row in rows]
