"""Reads the guardrails' budgets for one batch, and locks them only if the batch spends one.

Fires are only ever added, so a budget that refuses would also refuse under a lock. Batches that a
cooldown or a daily cap holds back can therefore run in parallel.
"""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from app.domain.jobs.model import JobSummary
from app.domain.rules.guardrails import Budget
from app.domain.rules.model import PER_VALUE
from app.pipeline.locks import LOCK, lock_parameters
from app.store.db import Prepared, Transaction

_ANY_EVENT = 2**63 - 1

# Returns two lists. The first has each account's last fire, and the earlier fires that its cap
# may look at during this batch. The second has the last job of each cooldown account.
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


class StoredBudgets:
    def __init__(self, tx: Transaction, accounts: dict[str, int], event_ids: Sequence[int]) -> None:
        """`accounts` comes from `accounts_needed`, and `event_ids` are the batch's own."""
        self.accounts = accounts
        self._tx = tx
        self._event_ids = event_ids
        self._stored = "[[], []]"

    def read(self) -> None:
        if self.accounts:
            # Ignore the fires of later events, so that a backtest, which goes by event id, agrees.
            self._stored = self._query(before=self._event_ids[0])

    def copy(self) -> dict[str, Budget]:
        """The budgets as they were read, for `decide` to spend."""
        return self._budgets_in(self._stored)

    def claim(self) -> bool:
        """Lock them all until the commit. False if another batch spent one since `read`."""
        # Locks are scarce. The rule's own account is spent with each value's, and guards it.
        shared = [account for account in self.accounts if PER_VALUE not in account]
        self._tx.execute_sql(self._tx.call_of(LOCK), lock_parameters(shared))
        latest = self._query(before=_ANY_EVENT)
        return self._counts_in(latest) == self._counts_in(self._stored)

    def _query(self, before: int) -> str:
        parameters = {
            "accounts": msgspec.json.encode(self.accounts).decode(),
            "before": before,
            "count": len(self._event_ids),
        }
        stored: str = self._tx.execute_sql(self._tx.call_of(_READ), parameters).scalar_one()
        return stored

    def _budgets_in(self, stored: str) -> dict[str, Budget]:
        fires, last_jobs = _decode(stored)
        times: dict[str, dict[int, datetime]] = {account: {} for account in self.accounts}
        for account, number, fired_at in fires:
            times[account][number] = fired_at
        budgets = {account: Budget(fired) for account, fired in times.items()}
        for account, job in last_jobs:
            budgets[account].last_job = job
        return budgets

    def _counts_in(self, stored: str) -> dict[str, int]:
        return {account: budget.count for account, budget in self._budgets_in(stored).items()}
