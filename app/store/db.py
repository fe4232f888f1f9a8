"""Connections to PostgreSQL, and transactions that are retried when that is safe."""

import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar

import msgspec
import psycopg2
import structlog
from psycopg2 import errorcodes
from sqlalchemy import (
    Connection,
    CursorResult,
    DateTime,
    Executable,
    MetaData,
    Row,
    Select,
    Table,
    create_engine,
    event,
    exc,
    func,
    select,
)
from sqlalchemy.pool import ConnectionPoolEntry

from app.base.errors import Unavailable
from app.store.failover import Backend, ConnectionWatchdog, Connector, parse_url

T = TypeVar("T")
AnyRow = Row[*tuple[Any, ...]]
AnySelect = Select[*tuple[Any, ...]]
Rows = CursorResult[*tuple[Any, ...]]
log = structlog.get_logger()

metadata = MetaData()
Timestamp = DateTime(timezone=True)

# Every "now" is this one database function, so all processes agree on the time.
NOW = func.tocsin_now(type_=Timestamp)

ATTEMPTS = 4
RETRYABLE_ERRORS = {
    errorcodes.DEADLOCK_DETECTED,
    errorcodes.SERIALIZATION_FAILURE,
    errorcodes.OUT_OF_MEMORY,  # The shared lock table is full for a moment.
}

_TOO_BUSY = "The database is too busy. Try again shortly."
_NOT_ANSWERING = "The database is not answering. Try again shortly."
_CAUSES = {
    errorcodes.DISK_FULL: "The database's disk is full. Free some space, and try again.",
    errorcodes.READ_ONLY_SQL_TRANSACTION: "The database is read-only. Try again later.",
    errorcodes.INSUFFICIENT_PRIVILEGE: "The database role lacks a right. The log says which.",
    errorcodes.LOCK_NOT_AVAILABLE: _TOO_BUSY,
    **dict.fromkeys(RETRYABLE_ERRORS, _TOO_BUSY),
}

# A paused process loses its locks after the idle timeout. The lock timeout is longer.
# The keepalives end the sessions that a network cut left behind, within a minute.
SESSION_SETUP = """
    SET idle_in_transaction_session_timeout = '10s';
    SET lock_timeout = '15s';
    SET statement_timeout = '30s';
    SET tcp_keepalives_idle = 30;
    SET tcp_keepalives_interval = 10;
    SET tcp_keepalives_count = 3;
    SET timezone = 'UTC';
    SET jit = off;
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
    SELECT pg_backend_pid();
"""

# For transactions that only look rows up by an index. Statistics lag behind a storm, and would make
# the planner scan a table that it believes to be empty, or to be all pending.
BY_INDEX_ONLY = """
    SET LOCAL enable_seqscan = off;
    SET LOCAL enable_bitmapscan = off;
    SET LOCAL enable_hashjoin = off;
    SET LOCAL enable_mergejoin = off;
    SET LOCAL plan_cache_mode = force_generic_plan;
"""

CONNECTION_OPTIONS = {
    "application_name": "tocsin",
    "client_encoding": "utf8",
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}


class Prepared:
    """A statement that each connection parses and plans once. Run it under BY_INDEX_ONLY."""

    def __init__(self, name: str, sql: str, **parameter_types: str) -> None:
        positions = {parameter: f"${n}" for n, parameter in enumerate(parameter_types, start=1)}
        types = ", ".join(parameter_types.values())
        self.definition = f"PREPARE {name} ({types}) AS {sql % positions}"
        self.call = f"EXECUTE {name} ({', '.join(f'%({one})s' for one in parameter_types)})"


class Transaction:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        # By this process's monotonic clock. Any `now` read in the transaction is later.
        self.began = time.monotonic()
        self.after_commit: list[Callable[[], None]] = []

    def execute(self, statement: Executable, parameters: Mapping[str, Any] | None = None) -> Rows:
        return self.connection.execute(statement, parameters)

    def execute_sql(self, sql: str, parameters: Mapping[str, Any]) -> Rows:
        """Send one or more statements in a single round trip; the last gives the result."""
        return self.connection.exec_driver_sql(sql, parameters)

    def call_of(self, statement: Prepared) -> str:
        """The SQL that runs the statement on this connection."""
        if statement not in self.connection.info:
            self.execute_sql(statement.definition, {})
            self.connection.info[statement] = True
        return statement.call

    def prefer_indexes(self) -> None:
        """After a storm, PostgreSQL expects many rows to be due, and would read whole tables."""
        self.execute_sql("SET LOCAL enable_seqscan = off", {})

    def advisory_lock(self, name: str) -> None:
        """Hold a lock on a name until the transaction ends. The pipeline locks keys this way."""
        self.execute(select(func.pg_advisory_xact_lock(func.hashtextextended(name, 0))))

    def now(self) -> datetime:
        return self.connection.execute(select(NOW)).scalar_one()


class Database:
    def __init__(self, url: str) -> None:
        address = parse_url(url)
        self._connector = Connector()
        self._watchdog = ConnectionWatchdog()
        self.engine = create_engine(
            address,
            connect_args={k: v for k, v in CONNECTION_OPTIONS.items() if k not in address.query},
            pool_size=3,
            max_overflow=7,
            pool_timeout=10,
            pool_use_lifo=True,
            hide_parameters=True,
            json_serializer=lambda value: msgspec.json.encode(value).decode(),
            json_deserializer=msgspec.json.decode,
        )
        event.listen(self.engine, "do_connect", self._connect)

    def run(self, work: Callable[[Transaction], T]) -> T:
        """Run `work` in a transaction and commit it. `work` may be called more than once."""
        for _ in range(ATTEMPTS):
            try:
                return self._attempt(work)
            except _Retry as retry:
                cause = retry.__cause__
            except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
                cause = error
                break
            except exc.ProgrammingError as error:
                if getattr(error.orig, "pgcode", None) != errorcodes.INSUFFICIENT_PRIVILEGE:
                    raise
                cause = error
                break
        reported = getattr(cause, "orig", cause)
        log.warning("database unavailable", error=str(reported))
        raise Unavailable(_CAUSES.get(getattr(reported, "pgcode", ""), _NOT_ANSWERING)) from cause

    def _connect(
        self, _dialect: object, entry: ConnectionPoolEntry, _: object, parameters: dict[str, Any]
    ) -> psycopg2.extensions.connection:
        connection = self._connector.connect(parameters)
        with connection, connection.cursor() as cursor:
            cursor.execute(SESSION_SETUP)
            [(pid,)] = cursor.fetchall()
        entry.info[Backend] = Backend.of(connection, pid, parameters)
        return connection

    def _attempt(self, work: Callable[[Transaction], T]) -> T:
        with (
            self.engine.connect() as connection,
            self._watchdog.watching(connection.info[Backend]),
        ):
            transaction = Transaction(connection)
            try:
                result = work(transaction)
            except exc.DBAPIError as error:
                code = getattr(error.orig, "pgcode", None)
                if error.connection_invalidated or code in RETRYABLE_ERRORS:
                    raise _Retry from error
                if code == errorcodes.READ_ONLY_SQL_TRANSACTION:
                    # After a failover the pool still points at the old primary.
                    connection.invalidate()
                    raise _Retry from error
                raise
            # A failed commit may have taken effect, so it is never repeated here.
            connection.commit()
        for callback in transaction.after_commit:
            callback()
        return result


def upsert(tx: Transaction, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert or replace whole rows by their primary key, in one statement."""
    if rows:
        tx.execute_sql(upsert_sql(table, "rows"), {"rows": msgspec.json.encode(rows).decode()})


def looked_up_by(column: str, value: str) -> str:
    """A join condition that always finds a table's rows through that column's index.

    With a plain `=`, a plan made while the table was empty reads the whole index for each row.
    """
    return f"{column} = ANY(ARRAY[{value}])"


def rows_sql(table: Table, parameter: str) -> str:
    """The rows in a JSON parameter."""
    return f"json_populate_recordset(NULL::{table.name}, %({parameter})s)"


def insert_sql(table: Table, parameter: str) -> str:
    return f"INSERT INTO {table.name} SELECT * FROM {rows_sql(table, parameter)}"


def upsert_sql(table: Table, parameter: str) -> str:
    key = ", ".join(column.name for column in table.primary_key)
    rest = [f'"{c.name}" = excluded."{c.name}"' for c in table.c if not c.primary_key]
    return f"{insert_sql(table, parameter)} ON CONFLICT ({key}) DO UPDATE SET {', '.join(rest)}"


class _Retry(Exception):
    """The transaction was rolled back for a temporary reason."""
