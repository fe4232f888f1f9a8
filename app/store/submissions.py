"""Which forms have been posted to the console, and what each was answered."""

from sqlalchemy import delete, select, update
from sqlalchemy.dialects.postgresql import insert

from app.store.db import NOW
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.access import form_submissions


@transactional
def claim(work: UnitOfWork, digest: str) -> bool:
    """Whether this is the first such post. Of several at once, exactly one is."""
    new = insert(form_submissions).values(digest=digest, created_at=NOW).on_conflict_do_nothing()
    return work.execute(new.returning(form_submissions.c.digest)).first() is not None


@transactional
def read_answer(work: UnitOfWork, digest: str) -> bytes | None:
    query = select(form_submissions.c.answer).where(form_submissions.c.digest == digest)
    answer: bytes | None = work.execute(query).scalar()
    return answer


@transactional
def save_answer(work: UnitOfWork, digest: str, answer: bytes) -> None:
    work.execute(
        update(form_submissions).where(form_submissions.c.digest == digest).values(answer=answer)
    )


@transactional
def release(work: UnitOfWork, digest: str) -> None:
    work.execute(delete(form_submissions).where(form_submissions.c.digest == digest))
