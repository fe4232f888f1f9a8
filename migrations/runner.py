"""Brings a database up to this release's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory

from app.base.errors import CannotStart
from app.store.db import Database, Transaction
from app.store.schema_version import check_server, stored_version

# Any constant will do. It makes processes that start together take turns.
_MIGRATION_LOCK = 0x746F6373696E


def migrate(database: Database) -> None:
    database.run(upgrade)


def alembic_config() -> Config:
    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(tx: Transaction, revision: str = "head") -> None:
    check_server(tx)
    tx.execute_sql(
        """
        SET LOCAL statement_timeout = 0;
        SET LOCAL lock_timeout = 0;
        SELECT pg_advisory_xact_lock(%(lock)s)
        """,
        {"lock": _MIGRATION_LOCK},
    )
    config = alembic_config()
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if not {stored_version(tx), revision} <= {None, "head", *known}:
        raise CannotStart("A newer release of Tocsin wrote this data. Upgrade Tocsin.")
    config.attributes["connection"] = tx.connection
    command.upgrade(config, revision)
