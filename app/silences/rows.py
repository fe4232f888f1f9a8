"""Writing a silence. The caller has raised the configuration's revision."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime

from sqlalchemy import insert

from app.db import AnyRow, Transaction
from app.silences.model import Matcher
from app.silences.tables import silences


def add_silence(
    tx: Transaction,
    matchers: Sequence[Matcher],
    comment: str,
    author: str,
    starts_at: datetime,
    expires_at: datetime,
    window: str | None = None,
) -> AnyRow:
    row = {
        "matchers": [asdict(matcher) for matcher in matchers],
        "comment": comment,
        "starts_at": starts_at,
        "expires_at": expires_at,
        "created_by": author,
        "swallowed": 0,
        "window": window,
    }
    return tx.execute(insert(silences).values(row).returning(silences)).one()
