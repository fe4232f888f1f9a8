"""The locks that a batch takes: first its keys and silences, then any budgets that it spends."""

from collections.abc import Iterable

from app.store.db import Prepared

# Each list is sorted, so batches cannot deadlock.
LOCK = Prepared(
    "lock_batch",
    """
    SELECT count(pg_advisory_xact_lock(lock)) FROM (
        SELECT hashtextextended(name, 0) AS lock FROM (
            SELECT string_to_table(%(locks)s, ',')
            UNION ALL
            -- A lock wait is shorter than a minute, so no later silence can start during it.
            SELECT 'silence ' || id FROM silences
            WHERE id = ANY(%(silences)s) AND starts_at < tocsin_now() + interval '1 minute'
                AND expires_at > tocsin_now()
        ) AS names (name)
        ORDER BY lock
    ) AS sorted
    """,
    locks="text",
    silences="bigint[]",
)


def lock_parameters(names: Iterable[str], silence_ids: Iterable[int] = ()) -> dict[str, object]:
    return {"locks": ",".join(names), "silences": list(silence_ids)}
