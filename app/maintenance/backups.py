"""The backup format: a zip of each table's COPY text, with a manifest.

It is written by Tocsin rather than pg_dump, which must be installed and match the server's version.
"""

import hashlib
import zipfile
import zlib
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import msgspec
from psycopg2.sql import SQL, Identifier

from app.base.errors import Unreadable
from app.store.db import Transaction
from app.store.schema_version import stored_version
from app.store.tables import metadata
from app.store.tables.config import config_head

_MANIFEST = "manifest.json"
_FILES = "files/"


class TableCopy(msgspec.Struct):
    name: str
    columns: list[str]
    rows: int
    sha256: str


class Manifest(msgspec.Struct):
    schema: str
    taken_at: datetime
    master_key_fingerprints: list[str]
    # A table comes after those that it refers to.
    tables: list[TableCopy]
    sequences: dict[str, int]

    @property
    def rows(self) -> int:
        return sum(table.rows for table in self.tables)


class _CountingFile:
    """Hashes and counts the COPY text on its way to or from a file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.digest = hashlib.sha256()
        self.rows = 0

    def write(self, data: bytes) -> None:
        self._file.write(self._count(data))

    def read(self, size: int) -> bytes:
        return self._count(self._file.read(size))

    readline = read

    def _count(self, data: bytes) -> bytes:
        self.digest.update(data)
        self.rows += data.count(b"\n")
        return data


def write_backup(tx: Transaction, target: IO[bytes], files: Mapping[str, bytes]) -> Manifest:
    """Call it first in its transaction, which it turns into one consistent snapshot."""
    tx.execute_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY", {})
    lift_timeouts(tx)
    target.seek(0)
    target.truncate()
    tables = []
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for table in metadata.sorted_tables:
            columns = [str(column.name) for column in table.c]
            with archive.open(table.name, "w", force_zip64=True) as member:
                counted = _copy(tx, table.name, columns, "TO STDOUT", member)
            tables.append(
                TableCopy(str(table.name), columns, counted.rows, counted.digest.hexdigest())
            )
        manifest = Manifest(
            schema=str(stored_version(tx)),
            taken_at=tx.now(),
            master_key_fingerprints=tx.execute(config_head.select()).one().master_key_fingerprints,
            tables=tables,
            sequences={row.sequencename: row.last_value for row in tx.execute_sql(_SEQUENCES, {})},
        )
        archive.writestr(_MANIFEST, msgspec.json.encode(manifest))
        for name, content in files.items():
            archive.writestr(_FILES + name, content)
    return manifest


_SEQUENCES = """
    SELECT sequencename, last_value FROM pg_sequences
    WHERE schemaname = current_schema() AND last_value IS NOT NULL
"""


class Backup:
    def __init__(self, path: Path) -> None:
        try:
            self._archive = zipfile.ZipFile(path)
            self.manifest = msgspec.json.decode(self._archive.read(_MANIFEST), type=Manifest)
        except (OSError, KeyError, zipfile.BadZipFile, msgspec.DecodeError) as error:
            raise Unreadable(f"{path} is not a complete Tocsin backup: {error}") from None

    @property
    def files(self) -> dict[str, bytes]:
        names = [name for name in self._archive.namelist() if name.startswith(_FILES)]
        return {name.removeprefix(_FILES): self._archive.read(name) for name in names}

    def load_into(self, tx: Transaction) -> None:
        """Fill a database that has just been migrated to this backup's schema."""
        # The migrations give these their first row.
        tx.execute_sql("DELETE FROM config_head; DELETE FROM listening", {})
        for table in self.manifest.tables:
            self._check(table)
            with self._archive.open(table.name) as member:
                _copy(tx, table.name, table.columns, "FROM STDIN", member)
        for name, value in self.manifest.sequences.items():
            set_if_ours = "SELECT setval(to_regclass(%(name)s), %(value)s)"
            tx.execute_sql(set_if_ours, {"name": name, "value": value})

    def _check(self, table: TableCopy) -> None:
        try:
            member: Any = self._archive.open(table.name)
            with member:
                digest = hashlib.file_digest(member, "sha256").hexdigest()
        except (KeyError, zipfile.BadZipFile, zlib.error):
            digest = None
        if digest != table.sha256:
            raise Unreadable(f"The backup's {table.name} table is damaged. Use another backup.")


def lift_timeouts(tx: Transaction) -> None:
    for timeout in ("statement_timeout", "idle_in_transaction_session_timeout"):
        tx.execute_sql(f"SET LOCAL {timeout} = 0", {})


def _copy(
    tx: Transaction, table: str, columns: list[str], way: str, file: IO[bytes]
) -> _CountingFile:
    names = SQL(", ").join(map(Identifier, columns))
    statement = SQL("COPY {} ({}) {}").format(Identifier(table), names, SQL(way))
    counted = _CountingFile(file)
    cursor: Any = tx.connection.connection.cursor()
    cursor.copy_expert(statement, counted)
    return counted
