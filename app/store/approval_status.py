"""An approval's state as people see it."""

import re
from collections.abc import Sequence

from sqlalchemy import and_, case, select

from app.domain.jobs.approval import ApprovalState
from app.store.db import NOW, Transaction
from app.store.tables.jobs import approvals

HAS_EXPIRED = and_(approvals.c.state == ApprovalState.PENDING, approvals.c.expires_at <= NOW)
# An approval shows as expired at its deadline, even before a sweep has marked it.
APPROVAL_STATE = case((HAS_EXPIRED, ApprovalState.EXPIRED.value), else_=approvals.c.state)

_PENDING = re.compile(r"approval (\d+) pending, expires (?:[\d-]+ )?\d\d:\d\d")


def current_reasons(tx: Transaction, reasons: Sequence[str]) -> list[str]:
    """A reason is written while its approval is pending. This says what has become of that."""
    ids = {int(number) for reason in reasons for number in _PENDING.findall(reason)}
    query = select(approvals.c.id, APPROVAL_STATE).where(approvals.c.id.in_(ids))
    states: dict[int, str] = dict(tx.execute(query).all()) if ids else {}

    def in_words(match: re.Match[str]) -> str:
        state = states.get(int(match[1]), ApprovalState.PENDING)
        return match[0] if state == ApprovalState.PENDING else f"approval {match[1]} {state}"

    return [_PENDING.sub(in_words, reason) for reason in reasons]
