from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from app.base.errors import CannotStart
from app.store.db import Database
from app.store.schema_version import SCHEMA_VERSION, stored_version
from app.store.tables import metadata
from migrations.runner import alembic_config, migrate
from tocsin.preparing import prepare_database


@pytest.fixture
def database(postgres):
    empty = Database(postgres.url_of(postgres.new_database()))
    yield empty
    empty.engine.dispose()


def test_the_migrations_build_the_tables_that_the_code_declares(database):
    migrate(database)

    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    assert ScriptDirectory.from_config(alembic_config()).get_heads() == [SCHEMA_VERSION]


def test_migrating_twice_at_once_is_safe(database):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(migrate, [database] * 2))

    assert database.run(stored_version) == SCHEMA_VERSION


def test_a_newer_schema_is_refused(world):
    world.sql("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(CannotStart, match="newer release"):
        migrate(world.runtime.database)
    assert world.send("GET", "/readyz", b"", {})[0] == 503


def test_a_database_that_cannot_hold_all_text_is_refused(postgres):
    postgres.execute("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'")

    with pytest.raises(CannotStart, match="--encoding UTF8"):
        migrate(Database(postgres.url_of("latin")))


def test_another_master_key_must_be_accepted_on_purpose(world, hook):
    prepare_database(world.runtime)
    world.restart(master_key="a different master key")

    with pytest.raises(CannotStart, match="--new-master-key"):
        prepare_database(world.runtime)
    prepare_database(world.runtime, new_master_key=True)

    assert world.get("/sources/prod")["hook_path"] != hook.path
