"""Encrypts and decrypts the secrets that are stored in the database."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import select, update

from app.base.keys import Keyring
from app.base.sealing import seal, unseal
from app.base.secrets import StoredValue
from app.store.db import Transaction
from app.store.tables.config import stored_secrets

_PURPOSE = "secret"


class OpenedSecrets(NamedTuple):
    by_name: Mapping[str, StoredValue]
    values: frozenset[str]


def open_secrets(tx: Transaction, keyring: Keyring) -> OpenedSecrets:
    """Leaves out those that this master key cannot decrypt."""
    by_name = {
        row.name: StoredValue(value, row.is_for_jobs)
        for row in tx.execute(select(stored_secrets))
        if (value := _open(keyring, row.name, row.sealed)) is not None
    }
    return OpenedSecrets(by_name, frozenset(one.value for one in by_name.values()))


def seal_secret(keyring: Keyring, name: str, value: str) -> list[bytes]:
    """A copy for each key, so that during a rotation the processes may restart one by one."""
    return [seal(one, _PURPOSE, name, value.encode()) for one in keyring.accepted]


def seal_secrets_again(tx: Transaction, keyring: Keyring) -> None:
    """Adds the copies for a new master key, and drops those for a key that is no longer set."""
    for name, opened in open_secrets(tx, keyring).by_name.items():
        sealed = seal_secret(keyring, name, opened.value)
        tx.execute(
            update(stored_secrets).where(stored_secrets.c.name == name).values(sealed=sealed)
        )


def mark_given_to_job(tx: Transaction, names: Collection[str]) -> None:
    if names:
        unmarked = stored_secrets.c.name.in_(names) & ~stored_secrets.c.was_given_to_job
        tx.execute(update(stored_secrets).where(unmarked).values(was_given_to_job=True))


def names_given_to_jobs(tx: Transaction) -> set[str]:
    marked = select(stored_secrets.c.name).where(stored_secrets.c.was_given_to_job)
    return set(tx.execute(marked).scalars())


def writers_of_secrets(tx: Transaction) -> dict[str, str]:
    """By each secret's name, who stored its present value."""
    rows = tx.execute(select(stored_secrets.c.name, stored_secrets.c.updated_by))
    return {row.name: row.updated_by for row in rows}


def _open(keyring: Keyring, name: str, copies: Sequence[bytes]) -> str | None:
    for sealed in copies:
        if (content := unseal(keyring, _PURPOSE, name, bytes(sealed))) is not None:
            return content.decode()
    return None
