"""Reads what jobs printed. It was redacted before it was stored."""

from sqlalchemy import func, select

from app.store.db import Transaction
from app.store.tables.jobs import job_output


def end_of_output(tx: Transaction, job_id: int, length: int) -> str:
    """Its last `length` characters, after an ellipsis if there is more."""
    its_own = job_output.c.job_id == job_id
    end = job_output.c.position + func.length(job_output.c.text)
    total = tx.execute(select(func.max(end)).where(its_own)).scalar() or 0
    query = select(func.right(job_output.c.text, length)).where(its_own, end > total - length)
    text = "".join(tx.execute(query.order_by(job_output.c.position)).scalars())
    return f"…{text[-length:]}" if total > length else text
