"""Keyset pagination, newest first."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NotRequired, TypedDict, TypeVar, cast

from sqlalchemy import ColumnElement, Table, func, select

from app.store.db import AnyRow, AnySelect, Transaction

Item = TypeVar("Item")


class Page(TypedDict, Generic[Item]):
    items: list[Item]
    next_cursor: str | None
    # Only when the request asks for a count.
    total: NotRequired[int]


@dataclass(frozen=True)
class PageRequest:
    limit: int = 50
    cursor: int | None = None
    count: bool = False


def equal_to(table: Table, filters: Mapping[str, Any]) -> list[ColumnElement[bool]]:
    return [table.c[column] == value for column, value in filters.items()]


def read_page(
    tx: Transaction,
    query: AnySelect,
    request: PageRequest,
    present: Callable[[AnyRow], Item],
) -> Page[Item]:
    """One page of `query`, which must select an `id` that grows with time."""
    return page_from(tx, query, read_rows(tx, query, request), request, present)


def read_page_together(
    tx: Transaction,
    query: AnySelect,
    request: PageRequest,
    present_all: Callable[[Sequence[AnyRow]], list[Item]],
) -> Page[Item]:
    """Like `read_page`, for items that need more data, which is then read once for all."""
    rows = read_page(tx, query, request, lambda row: row)
    return cast(Page[Item], {**rows, "items": present_all(rows["items"])})


def read_rows(tx: Transaction, query: AnySelect, request: PageRequest) -> Sequence[AnyRow]:
    """Those of one page, and one more if there is another page."""
    position = query.selected_columns.id
    window = query if request.cursor is None else query.where(position < request.cursor)
    return tx.execute(window.order_by(position.desc()).limit(request.limit + 1)).all()


def page_from(
    tx: Transaction,
    query: AnySelect,
    rows: Sequence[AnyRow],
    request: PageRequest,
    present: Callable[[AnyRow], Item],
) -> Page[Item]:
    """`rows` has more than was asked for, if `query` has another page."""
    shown = rows[: request.limit]
    page: Page[Item] = {
        "items": [present(row) for row in shown],
        "next_cursor": str(shown[-1].id) if len(rows) > len(shown) else None,
    }
    if request.count:
        page["total"] = tx.execute(select(func.count()).select_from(query.subquery())).scalar_one()
    return page
