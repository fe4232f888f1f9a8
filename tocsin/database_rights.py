"""Tells the operator what to grant when PostgreSQL refuses Tocsin's role."""

from collections.abc import Iterator
from contextlib import contextmanager

from psycopg2 import errorcodes
from sqlalchemy.exc import DBAPIError

from app.base.errors import CannotStart, Unavailable

# PostgreSQL skips a schema that the role may not use, and then has none to create tables in.
_LACKS_RIGHTS = {errorcodes.INSUFFICIENT_PRIVILEGE, errorcodes.INVALID_SCHEMA_NAME}
# An error while connecting carries no code.
_MAY_NOT_CONNECT = "permission denied for database"


@contextmanager
def explaining_missing_rights() -> Iterator[None]:
    try:
        yield
    except (DBAPIError, Unavailable) as error:
        if (refusal := _refusal_in(error)) is None:
            raise
        raise CannotStart(
            f"The role in TOCSIN_DATABASE_URL lacks rights: {refusal}. It needs CONNECT on the"
            " database, and USAGE and CREATE on the schema, and it must own any tables that Tocsin"
            " has already made."
        ) from None


def _refusal_in(error: Exception) -> str | None:
    cause = error.__cause__ if isinstance(error, Unavailable) else error
    reported = getattr(cause, "orig", None)
    if getattr(reported, "pgcode", None) in _LACKS_RIGHTS:
        return str(reported).splitlines()[0]
    return _MAY_NOT_CONNECT if _MAY_NOT_CONNECT in str(reported) else None
