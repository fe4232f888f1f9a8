"""Stores a silence. The caller must raise the configuration's revision first."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

from sqlalchemy import insert

from app.alerts.silenced_alerts import covered_alerts
from app.domain.policies.silence import Matcher
from app.store.db import Transaction
from app.store.rows import SilenceRow
from app.store.tables.silences import silences

_INSERT_SILENCED = "INSERT INTO silenced_alerts SELECT %(silence)s, unnest(%(alerts)s::bigint[])"


def add_silence(
    tx: Transaction,
    matchers: Sequence[Matcher],
    comment: str,
    author: str,
    starts_at: datetime,
    expires_at: datetime,
    window: str | None = None,
) -> SilenceRow:
    row = {
        "matchers": [asdict(matcher) for matcher in matchers],
        "comment": comment,
        "starts_at": starts_at,
        "expires_at": expires_at,
        "created_by": author,
        "swallowed": 0,
        "window": window,
    }
    added = tx.execute(insert(silences).values(row).returning(silences)).one()
    matching = [alert_id for alert_id, _ in covered_alerts(tx, matchers)]
    tx.execute_sql(_INSERT_SILENCED, {"silence": added.id, "alerts": matching})
    return added
