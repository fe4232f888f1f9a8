"""Checks that a database is one this release, and this master key, can use."""

from sqlalchemy import select, update

from app.base.errors import CannotStart
from app.base.keys import Keyring
from app.store.db import Transaction
from app.store.tables.config import config_head

# The newest revision in migrations/versions.
SCHEMA_VERSION = "0033"
OLDEST_POSTGRESQL = 15


def check_server(tx: Transaction) -> None:
    version, encoding = tx.execute_sql(
        "SELECT current_setting('server_version_num')::int, current_setting('server_encoding')", {}
    ).one()
    if version // 10000 < OLDEST_POSTGRESQL:
        raise CannotStart(f"Tocsin needs PostgreSQL {OLDEST_POSTGRESQL} or later.")
    if encoding != "UTF8":
        raise CannotStart(
            f"The database's encoding is {encoding}, which cannot hold every alert."
            " Create it with: createdb --encoding UTF8 --template template0"
        )


def stored_version(tx: Transaction) -> str | None:
    if tx.execute_sql("SELECT to_regclass('alembic_version')", {}).scalar() is None:
        return None
    return tx.execute_sql("SELECT version_num FROM alembic_version", {}).scalar()


def check_schema(tx: Transaction) -> None:
    if (version := stored_version(tx)) != SCHEMA_VERSION:
        raise CannotStart(
            f"The database's schema is {version or 'missing'}, and this release needs"
            f" {SCHEMA_VERSION}. Run `tocsin migrate` from the newest release in use."
        )


def check_usable(tx: Transaction, keyring: Keyring) -> None:
    check_schema(tx)
    # With the wrong key every hook would answer 404, and senders do not retry that.
    if not keyring.fits(tx.execute(select(config_head.c.master_key_fingerprints)).scalar_one()):
        raise CannotStart(
            "This is not the master key that the database was set up with. Restore that key, or"
            " run `tocsin migrate --new-master-key`, which changes every hook's token."
        )


def remember_master_key(tx: Transaction, keyring: Keyring, *, replace: bool) -> None:
    """During a rotation both keys are remembered, so that processes may restart one by one."""
    if not replace:
        check_usable(tx, keyring)
    tx.execute(update(config_head).values(master_key_fingerprints=keyring.fingerprints))
