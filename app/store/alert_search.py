"""Matchers as SQL conditions on `alerts`. They select what a silence with the same ones would."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Text,
    case,
    cast,
    func,
    literal,
    select,
    true,
)
from sqlalchemy.types import TypeEngine

from app.domain.events.alertmanager_labels import LABELLED_KINDS
from app.domain.matching.names import ALERTMANAGER_FIELDS, CONTAINS
from app.domain.matching.search_fields import (
    END,
    ESCAPED_MARK,
    MARK,
    OWN_FIELDS,
    text_before_value,
    text_of_label,
)
from app.domain.matching.words import fold
from app.domain.policies.silence import Matcher
from app.domain.search import Search
from app.store.alert_queries import BODY
from app.store.db import Transaction
from app.store.patterns import as_like, for_postgres, listed_values
from app.store.tables.alerts import alerts

T = TypeVar("T")
Condition = ColumnElement[bool]

_COLUMNS = {
    "status": alerts.c.state,
    **{name: alerts.c[name] for name in ("source", "name", "host", "severity")},
}


def value_of(field: str) -> ColumnElement[str]:
    """A label that the alert lacks is empty."""
    if field in _COLUMNS:
        return _COLUMNS[field]
    if field in ALERTMANAGER_FIELDS:
        return _alertmanager_label(field)
    group, _, name = field.partition(".")
    value: ColumnElement[str]
    if _is_only_in_body(field):
        document: ColumnElement[Any] = BODY.op("->")(group) if name else BODY
        value = document.op("->>", return_type=Text)(name or field)
    else:
        value = _label(name) if name else _part(alerts.c.search_fields, OWN_FIELDS.index(field))
    return func.coalesce(value, "").collate("C")


def conditions_for(
    tx: Transaction, matchers: Sequence[Matcher], *scope: Condition
) -> list[Condition]:
    """`scope` and the matchers. The narrower the scope, the quicker an unusual expression is."""
    conditions = list(scope)
    unusual = []
    for matcher in matchers:
        if matcher.op == "=" and matcher.value and _is_only_in_body(matcher.field):
            conditions.append(has_word(matcher.value))
        if (condition := _condition(matcher)) is None:
            unusual.append(matcher)
        else:
            conditions.append(condition)
    for matcher in unusual:
        conditions.append(_by_trying_each_value(tx, matcher, conditions))
    return conditions


def search_conditions(tx: Transaction, search: Search, *scope: Condition) -> list[Condition]:
    period = within(alerts.c.fired_at, *search.period(tx.now())) if search else []
    return conditions_for(tx, search.match, *scope, *period)


def is_indexed(matcher: Matcher) -> bool:
    return matcher.op == "=" and matcher.field in ("source", "name", "host")


def within(
    time: ColumnElement[datetime], since: datetime | None, until: datetime | None
) -> list[Condition]:
    return ([time >= since] if since else []) + ([time <= until] if until else [])


def has_word(word: str) -> Condition:
    return contains(alerts.c.search_words, fold(word))


def contains(text: ColumnElement[str], part: str) -> Condition:
    """Quicker than strpos, which counts the characters before what it finds."""
    if not part:
        return true()
    return func.octet_length(func.split_part(text, part, 1)) < func.octet_length(text)


def has_id_in(ids: Iterable[int]) -> Condition:
    return alerts.c.id == func.any(_array(map(str, ids), BigInteger()))


def _label(name: str) -> ColumnElement[str]:
    return _part(func.split_part(alerts.c.search_fields, text_before_value(name), 2), 0)


def _part(text: ColumnElement[str], index: int) -> ColumnElement[str]:
    return func.replace(func.split_part(text, END, index + 1), ESCAPED_MARK, MARK, type_=Text)


def _alertmanager_label(field: str) -> ColumnElement[str]:
    """What `alertmanager_labels` gives."""
    label = value_of(field.replace("alertmanager", "labels"))
    stand_in = ALERTMANAGER_FIELDS[field]
    has_own: Condition = value_of("kind").in_(sorted(LABELLED_KINDS))
    if stand_in != "name":
        has_own = (label != "") | has_own
    return case((has_own, label), else_=value_of(stand_in))


def _condition(matcher: Matcher) -> Condition | None:
    if matcher.op == CONTAINS:
        return has_word(matcher.value)
    group, _, name = matcher.field.partition(".")
    if group == "labels" and matcher.op in ("=", "!=") and matcher.value:
        has_label = contains(alerts.c.search_fields, text_of_label(name, matcher.value))
        return has_label if matcher.op == "=" else has_label.is_not(True)
    value = value_of(matcher.field)
    if matcher.op in ("=", "!="):
        return value == matcher.value if matcher.op == "=" else value != matcher.value
    if (listed := listed_values(matcher.value)) is not None:
        matches = value == func.any(_texts(listed))
    elif (wildcards := as_like(matcher.value)) is not None:
        matches = value.like(wildcards)
    elif (pattern := for_postgres(matcher.value)) is not None:
        matches = value.regexp_match(pattern)
    else:
        return None
    return matches if matcher.op == "=~" else ~matches


def _by_trying_each_value(tx: Transaction, matcher: Matcher, scope: list[Condition]) -> Condition:
    """RE2 runs here, so the database never sees the expression."""
    value = value_of(matcher.field)
    values = tx.execute(select(value).select_from(alerts).where(*scope).distinct()).scalars()
    return value == func.any(_texts(filter(matcher.accepts, values)))


def _is_only_in_body(field: str) -> bool:
    return field == "summary" or field.startswith("annotations.")


def _texts(texts: Iterable[str]) -> ColumnElement[Sequence[str]]:
    escaped = (text.replace("\\", "\\\\").replace('"', '\\"') for text in texts)
    return _array((f'"{text}"' for text in escaped), Text())


def _array(elements: Iterable[str], element_type: TypeEngine[T]) -> ColumnElement[Sequence[T]]:
    """One constant, which PostgreSQL reads quickly, and hashes however wrong its statistics are."""
    return cast(literal(f"{{{','.join(elements)}}}"), ARRAY(element_type))
