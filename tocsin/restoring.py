"""Restoring a backup, for real or as a drill."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import exc, insert, select

from app.access.roles import SYSTEM
from app.base.errors import CannotStart, Conflict
from app.base.keys import Keyring
from app.delivery.outbox.reopening import assume_all_acknowledged
from app.domain.jobs.states import UNSTARTED
from app.domain.runbooks.run import RUNBOOK
from app.maintenance.backups import Backup, lift_timeouts
from app.pipeline.cancelled_jobs import ask_to_stop, cancel_unstarted
from app.store.configuration import ConfigCache
from app.store.db import NOW, Database, Transaction
from app.store.schema_version import stored_version
from app.store.tables import metadata
from app.store.tables.jobs import jobs
from app.store.tables.watch import restore_drills
from migrations.runner import upgrade

_OTHER_CONNECTIONS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'tocsin' AND pid <> pg_backend_pid()
"""
# The first start's own source is revision 1.
_HAS_BEEN_USED = """
    SELECT EXISTS (SELECT FROM events) OR EXISTS (SELECT FROM jobs) OR revision > 1 FROM config_head
"""
# Receivers have seen ids that were issued after the backup. Time-based ids are higher than those.
_SKIP_DELIVERY_IDS = """
    SELECT setval(ids, greatest(nextval(ids), (extract(epoch FROM now()) * 10000)::bigint))
    FROM pg_get_serial_sequence('deliveries', 'id') AS ids
"""


def restore(database: Database, backup: Backup, keyring: Keyring, *, replace: bool) -> None:
    if not keyring.fits(backup.manifest.master_key_fingerprints):
        raise CannotStart("This is not the backup's master key. Set TOCSIN_MASTER_KEY to that one.")

    def load(tx: Transaction) -> None:
        lift_timeouts(tx)
        _clear(tx, replace=replace)
        _load_and_upgrade(tx, backup)
        tx.execute_sql(_SKIP_DELIVERY_IDS, {})
        assume_all_acknowledged(tx, ConfigCache().current(tx).channels.values())
        waiting = tx.execute(select(jobs.c.id).where(jobs.c.state.in_(UNSTARTED))).scalars().all()
        reason = "it comes from a restored backup, and may already have run"
        cancel_unstarted(tx, waiting, reason)
        ask_to_stop(tx, jobs.c.kind == RUNBOOK, SYSTEM.name, reason)

    database.run(load)


def drill(database: Database, backup: Backup) -> None:
    """Restore into a scratch database, and record in the real one that this worked."""
    with _scratch_database(database) as scratch:
        scratch.run(lambda tx: _load_and_upgrade(tx, backup))
    manifest = backup.manifest
    record = {"verified_at": NOW, "backup_taken_at": manifest.taken_at, "rows": manifest.rows}
    database.run(lambda tx: tx.execute(insert(restore_drills).values(record)))


def _load_and_upgrade(tx: Transaction, backup: Backup) -> None:
    lift_timeouts(tx)
    upgrade(tx, backup.manifest.schema)
    backup.load_into(tx)
    upgrade(tx)
    # Every stored source, channel and rule must still load.
    ConfigCache().current(tx)


def _clear(tx: Transaction, *, replace: bool) -> None:
    if tx.execute_sql(_OTHER_CONNECTIONS, {}).scalar():
        raise Conflict("Tocsin is using this database. Stop every role first.")
    if stored_version(tx) is None:
        return
    if not replace and tx.execute_sql(_HAS_BEEN_USED, {}).scalar():
        raise Conflict("This instance has data of its own. Add --replace to discard it.")
    metadata.drop_all(tx.connection)
    tx.execute_sql("DROP TABLE alembic_version; DROP FUNCTION tocsin_now, refuse_audit_change", {})


@contextmanager
def _scratch_database(database: Database) -> Iterator[Database]:
    name = f"tocsin_drill_{secrets.token_hex(4)}"
    url = database.engine.url.set(database=name)
    scratch = Database(url.render_as_string(hide_password=False))
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as server:
        try:
            server.exec_driver_sql(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")
        except exc.ProgrammingError:
            raise CannotStart("A drill needs the CREATEDB privilege for Tocsin's user.") from None
        try:
            yield scratch
        finally:
            scratch.engine.dispose()
            server.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
