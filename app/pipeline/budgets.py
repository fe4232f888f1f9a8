"""The guardrails' budgets for one batch: read when first asked for, and locked only to be spent.

Fires are only ever added, so a budget that refuses would refuse under a lock as well. That lets
batches which a cooldown or a cap holds back run side by side.
"""

from collections.abc import Callable
from datetime import datetime
from functools import cached_property

import msgspec

from app.domain.jobs.model import JobSummary
from app.domain.rules.guardrails import Budget
from app.pipeline.locks import LOCK, lock_parameters
from app.store.db import Prepared, Transaction

_ANY_EVENT = 2**63 - 1

# Each account's last fire, and those that its cap could ask about during this batch.
# Then the last job of each that is a job rule's cooldown.
_READ = Prepared(
    "read_budgets",
    """
    SELECT json_build_array(array(
        SELECT json_build_array(fire.account, fire.number, fire.fired_at)
        FROM json_each_text(%(accounts)s) AS wanted (account, reach),
        LATERAL (
            SELECT max(number) AS number FROM rule_fires
            WHERE account = wanted.account AND event_id < %(before)s
        ) AS last,
        LATERAL (
            SELECT * FROM rule_fires WHERE account = wanted.account AND number = last.number
            UNION ALL
            SELECT * FROM rule_fires WHERE account = wanted.account
                AND number > last.number - wanted.reach::bigint
                AND number <= least(last.number, last.number - wanted.reach::bigint + %(count)s + 1)
        ) AS fire
    ), array(
        SELECT json_build_array(account, job)
        FROM json_object_keys(%(accounts)s) AS account, LATERAL (
            SELECT id, coalesce(alert_key, '') AS alert_key, alert_id, rule, state,
                started_at IS NOT NULL AS has_started,
                (SELECT expires_at FROM approvals WHERE approvals.id = jobs.id)
            FROM jobs WHERE cooldown_account BETWEEN account AND account
            ORDER BY cooldown_account DESC, id DESC LIMIT 1
        ) AS job
    ))::text
    """,
    accounts="json",
    before="bigint",
    count="int",
)

_decode = msgspec.json.Decoder(
    tuple[list[tuple[str, int, datetime]], list[tuple[str, JobSummary]]]
).decode


class StoredBudgets(dict[str, Budget]):
    def __init__(
        self, tx: Transaction, find_accounts: Callable[[], dict[str, int]], event_ids: list[int]
    ) -> None:
        self._tx = tx
        self._find_accounts = find_accounts
        self._event_ids = event_ids
        self._counts_read: dict[str, int] = {}

    def __missing__(self, account: str) -> Budget:
        if self:
            raise KeyError(account)
        # A later event's fire must not count, or a replay in the ledger's order would disagree.
        self.update(self._read(before=self._event_ids[0]))
        self._counts_read = _counts(self)
        return self[account]

    def claim(self) -> bool:
        """Lock them all until the commit. False if one was spent since it was read."""
        self._tx.execute_sql(self._tx.call_of(LOCK), lock_parameters(self._accounts))
        return _counts(self._read(before=_ANY_EVENT)) == self._counts_read

    @cached_property
    def _accounts(self) -> dict[str, int]:
        return self._find_accounts()

    def _read(self, before: int) -> dict[str, Budget]:
        parameters = {
            "accounts": msgspec.json.encode(self._accounts).decode(),
            "before": before,
            "count": len(self._event_ids),
        }
        fires, last_jobs = _decode(
            self._tx.execute_sql(self._tx.call_of(_READ), parameters).scalar_one()
        )
        times: dict[str, dict[int, datetime]] = {account: {} for account in self._accounts}
        for account, number, fired_at in fires:
            times[account][number] = fired_at
        budgets = {account: Budget(fired) for account, fired in times.items()}
        for account, job in last_jobs:
            budgets[account].last_job = job
        return budgets


def _counts(budgets: dict[str, Budget]) -> dict[str, int]:
    return {account: budget.count for account, budget in budgets.items()}
