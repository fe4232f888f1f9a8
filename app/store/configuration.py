"""Reads and writes revisions of the configuration."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import structlog
from sqlalchemy import ColumnElement, and_, insert, or_, select, update

from app.base.keys import Keyring
from app.domain.config.kinds import ROTA, ConfigKind, Spec
from app.domain.config.snapshot import Config
from app.domain.config.unreadable import UnreadableItem, load_stored
from app.domain.policies.episode_silences import any_silence_from
from app.domain.policies.silence import Silence
from app.domain.rotas.rota import Override
from app.store.db import NOW, Transaction
from app.store.stored_secrets import OpenedSecrets, open_secrets
from app.store.tables.config import config_head, config_items
from app.store.tables.rotas import rota_overrides
from app.store.tables.silences import silences

log = structlog.get_logger()

_REVISION = select(config_head.c.revision)


class _Loaded(NamedTuple):
    kind: str
    name: str
    item: Any


class ConfigCache:
    """One process's copy of the configuration, reloaded when the revision moves."""

    def __init__(self, keyring: Keyring | None = None) -> None:
        """With a keyring, it also keeps the stored secrets."""
        self.cached = Config(-1, {})
        self.secrets = OpenedSecrets({}, frozenset())
        self._keyring = keyring
        self._loading = threading.Lock()
        # A row never changes, so what was built from it serves every revision that has it.
        self._built: dict[int, _Loaded] = {}

    def current(self, tx: Transaction) -> Config:
        return self.at_head(tx, tx.execute(_REVISION).scalar_one())

    def at_head(self, tx: Transaction, revision: int) -> Config:
        """The configuration, given a committed revision just read from the head."""
        if (config := self.cached).revision == revision:
            return config
        with self._loading:
            if self.cached.revision != revision:
                # First, so that no thread sees the new revision with the old secrets.
                if self._keyring is not None:
                    self.secrets = open_secrets(tx, self._keyring)
                self._built = self._load_rows(tx, revision)
                rows = self._built.values()
                has_rotas = any(row.kind == ROTA.name for row in rows)
                overrides = _load_overrides(tx) if has_rotas else []
                self.cached = _config_of(revision, rows, _load_silences(tx), overrides)
            return self.cached

    def as_it_was(self, tx: Transaction, revision: int) -> Config:
        """A past revision, without its silences and overrides."""
        if (config := self.cached).revision == revision:
            return config
        return _config_of(revision, self._load_rows(tx, revision).values(), (), ())

    def _load_rows(self, tx: Transaction, revision: int) -> dict[int, _Loaded]:
        return {
            row.id: self._built.get(row.id)
            or _Loaded(row.kind, row.name, load_stored(row.kind, row.name, row.spec))
            for row in tx.execute(select(config_items).where(part_of(revision)))
        }


def _config_of(
    revision: int,
    rows: Iterable[_Loaded],
    in_force: Iterable[Silence],
    overrides: Sequence[Override],
) -> Config:
    items: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    unreadable = []
    for kind, name, item in rows:
        if isinstance(item, UnreadableItem):
            unreadable.append(item)
            item = item.stand_in
        if item is not None:
            items[kind][name] = item
    return Config(revision, dict(items), in_force, unreadable, overrides)


def part_of(revision: int) -> ColumnElement[bool]:
    until = config_items.c.until_revision
    return and_(config_items.c.since_revision <= revision, or_(until.is_(None), until > revision))


def raise_revision(tx: Transaction) -> int:
    raised = update(config_head).values(revision=config_head.c.revision + 1)
    revision: int = tx.execute(raised.returning(config_head.c.revision)).scalar_one()
    return revision


def begin_change(tx: Transaction, cache: ConfigCache) -> Config:
    """Lock out other writers, and return the configuration that is about to be replaced."""
    return cache.at_head(tx, raise_revision(tx) - 1)


def save(tx: Transaction, kind: ConfigKind, name: str, spec: Spec, revision: int) -> None:
    remove(tx, kind.name, name, revision)
    tx.execute(
        insert(config_items).values(
            kind=kind.name, name=name, spec=spec, since_revision=revision, saved_at=NOW
        )
    )


def remove(tx: Transaction, kind: str, name: str, revision: int) -> None:
    tx.execute(
        update(config_items)
        .where(config_items.c.kind == kind, config_items.c.name == name)
        .where(config_items.c.until_revision.is_(None))
        .values(until_revision=revision)
    )


def _load_silences(tx: Transaction) -> list[Silence]:
    in_force = silences.c.expires_at > select(NOW).scalar_subquery()
    loaded = []
    for row in tx.execute(select(silences).where(in_force).order_by(silences.c.id)):
        try:
            loaded.append(any_silence_from(row))
        except (TypeError, ValueError):
            log.exception("a stored silence is unreadable, so it silences nothing", silence=row.id)
    return loaded


def _load_overrides(tx: Transaction) -> list[Override]:
    rows = tx.execute(select(rota_overrides).order_by(rota_overrides.c.id))
    return [Override(**row._mapping) for row in rows]
