"""Password hashes, and the limit on guessing them."""

import hashlib
import threading
from datetime import timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, func, insert, select

from app.base.errors import Invalid, Throttled
from app.store.db import NOW, Transaction
from app.store.tables.access import sign_in_attempts

SHORTEST_PASSWORD = 12
LONGEST_PASSWORD = 256
ATTEMPT_WINDOW = timedelta(minutes=15)

# OWASP's smallest Argon2id, two at a time, so that sign-ins leave memory for incoming alerts.
_HASHER = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
_HASHING_SLOTS = threading.Semaphore(2)


def hash_password(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise Invalid("password", f"Use {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters.")
    with _HASHING_SLOTS:
        return _HASHER.hash(password)


def is_password(password: str, stored: str | None) -> bool:
    """An unknown name takes just as long, so timing does not reveal which names exist."""
    try:
        with _HASHING_SLOTS:
            return _HASHER.verify(stored or _dummy_hash(), password) and stored is not None
    except VerificationError:
        return False


def account_of(name: str, stored: str | None) -> str:
    """What guesses are counted against. A new password starts a new count, and ends a lock-out."""
    return f"{name}\n{stored}"


def count_attempt(tx: Transaction, account: str, address: str) -> None:
    """Counted before the password is checked, so that guesses made at once are all counted."""
    tx.advisory_lock("signing in")
    limits = _limits(account, address)
    recent = select(sign_in_attempts.c.key, func.count()).where(
        sign_in_attempts.c.key.in_(limits), sign_in_attempts.c.at > NOW - ATTEMPT_WINDOW
    )
    if any(count >= limits[key] for key, count in tx.execute(recent.group_by("key"))):
        raise Throttled("Too many attempts. Try again in 15 minutes, or ask an admin for a link.")
    tx.execute(insert(sign_in_attempts).values([{"key": key, "at": NOW} for key in limits]))


def clear_attempts(tx: Transaction, account: str, address: str) -> None:
    """Earlier failures from the address still count: an attacker may have a valid account too."""
    pair, *others = _limits(account, address)
    latest = select(func.max(sign_in_attempts.c.id)).where(sign_in_attempts.c.key.in_(others))
    this_one = sign_in_attempts.c.id.in_(latest.group_by(sign_in_attempts.c.key))
    tx.execute(delete(sign_in_attempts).where((sign_in_attempts.c.key == pair) | this_one))


def _limits(account: str, address: str) -> dict[str, int]:
    """The lowest limit is per account and address, so that a stranger cannot lock someone out."""
    counted = {f"{account}\n{address}": 5, f"\n{address}": 30, f"{account}\n": 50}
    # Hashed, because people type their password where the name goes.
    return {hashlib.sha256(key.encode()).hexdigest(): limit for key, limit in counted.items()}


@cache
def _dummy_hash() -> str:
    return _HASHER.hash("no one's password")
