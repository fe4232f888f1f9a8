"""Proves that PostgreSQL could store an alert just now, without storing one."""

from app.store.db import Transaction

_PROOF = """
    SET LOCAL lock_timeout = '3s';

    -- These store nothing, but need the same rights and locks as an alert does.
    INSERT INTO events (key) SELECT '' WHERE false;
    INSERT INTO alerts (key) SELECT '' WHERE false;
    INSERT INTO deliveries (key) SELECT '' WHERE false;

    -- On a full disk an update still fits into its own page. Spilling 256 kB takes new space.
    SET LOCAL work_mem = '64kB';
    SELECT count(*) FROM unnest(array_fill(repeat('x', 1024), ARRAY[256]));

    -- A real change, so that the commit waits for the log and for any synchronous replica.
    UPDATE listening SET until = until;
"""


def prove_writable(tx: Transaction) -> None:
    """Run it in its own transaction, which raises Unavailable if a write would fail."""
    tx.execute_sql(_PROOF, {})
