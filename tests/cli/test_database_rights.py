from contextlib import closing

import psycopg2
import pytest

from tests.support.command_line import CommandLine


@pytest.fixture
def database(postgres):
    """A database's name, and that of a role which has been granted nothing."""
    name = postgres.new_database()
    postgres.execute(f"CREATE ROLE {name} LOGIN")
    return name


def command_line(postgres, database, role):
    url = postgres.url_of(database).replace("//tocsin@", f"//{role}@")
    return CommandLine(TOCSIN_DATABASE_URL=url, TOCSIN_MASTER_KEY="a master key for tests")


def as_owner(postgres, database, statement):
    with closing(psycopg2.connect(postgres.url_of(database))) as connection, connection:
        connection.cursor().execute(statement.format(database))


@pytest.mark.parametrize(
    ("revoke", "cause"),
    [
        ("CREATE ON SCHEMA public", "permission denied for schema public"),
        ("USAGE ON SCHEMA public", "no schema has been selected"),
        ("CONNECT ON DATABASE {0}", "permission denied for database"),
    ],
)
def test_migrate_says_which_rights_to_grant_and_they_are_enough(postgres, database, revoke, cause):
    as_owner(postgres, database, f"REVOKE {revoke} FROM PUBLIC")
    tocsin = command_line(postgres, database, role=database)

    refusal = tocsin("migrate", code=1)

    assert f"lacks rights: {cause}" in refusal and "USAGE and CREATE on the schema" in refusal
    grants = "GRANT CONNECT ON DATABASE {0} TO {0}; GRANT USAGE, CREATE ON SCHEMA public TO {0}"
    as_owner(postgres, database, grants)
    assert "up to date" in tocsin("migrate")


@pytest.mark.parametrize("command", ["migrate", "admin-token", "admin-link"])
def test_tables_that_another_role_owns_are_explained(postgres, database, command):
    command_line(postgres, database, role="tocsin")("migrate")

    refusal = command_line(postgres, database, role=database)(command, code=1)

    assert "lacks rights: permission denied for table" in refusal
