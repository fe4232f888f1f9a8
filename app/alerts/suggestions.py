"""Completes the last matcher of a search, from the newest alerts that the rest of it finds."""

import re
from collections import Counter
from collections.abc import Iterator

from marshmallow import ValidationError
from sqlalchemy import select

from app.access.roles import Actor, Permission
from app.domain.matching.names import field_named, short_name
from app.domain.matching.search_fields import labels_in
from app.domain.matching.words import fold
from app.domain.policies.matcher_notation import write_matcher
from app.domain.search import parse_match
from app.store.alert_search import Condition, conditions_for, has_word, value_of
from app.store.db import Transaction
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts

MOST_SUGGESTED = 12
SAMPLED = 200
# Only this many of the latest ids are looked at, since this runs while someone types.
RECENT_IDS = 200_000

_LAST_TERM = re.compile(r'(?:([\w.\-/:]+)(!?=)"?)?([^\s,"=]*)')
_FIELDS = ("name", "severity", "source", "host", "instance")


@transactional
def suggest(work: UnitOfWork, actor: Actor, typed: str) -> list[str]:
    """Each suggestion is the whole search."""
    actor.require(Permission.VIEW)
    last = re.split(r"[\s,]", typed)[-1]
    before, term = typed.removesuffix(last), _LAST_TERM.fullmatch(last)
    try:
        matchers = parse_match(before)
    except ValidationError:
        return []
    if term is None:
        return []
    name, op, start = term[1], term[2] or "=", fold(term[3])
    newest = select(alerts.c.id).order_by(alerts.c.id.desc()).limit(1).correlate(None)
    scope = conditions_for(work, matchers, alerts.c.id > newest.scalar_subquery() - RECENT_IDS)
    names: list[str] = []
    if name:
        scope.append(value_of(field_named(name)) != "")
    else:
        fields = Counter(short_name(field) for field, _ in _sample(work, *scope))
        names = [f"{one}=" for one, _ in fields.most_common() if fold(one).startswith(start)]
    values = Counter(
        write_matcher({"field": field, "op": op, "value": value})
        for field, value in (_sample(work, *scope, has_word(start)) if name or start else ())
        if start in fold(value) and (not name or field == field_named(name))
    )
    found = names + [one for one, _ in values.most_common(MOST_SUGGESTED)]
    return [before + one for one in found[:MOST_SUGGESTED]]


def _sample(tx: Transaction, *which: Condition) -> Iterator[tuple[str, str]]:
    """The fields and values of the newest alerts."""
    query = select(alerts.c.search_fields, *map(value_of, _FIELDS)).where(*which)
    for fields, *columns in tx.execute(query.order_by(alerts.c.id.desc()).limit(SAMPLED)):
        values = dict(zip(_FIELDS, columns, strict=True))
        values |= {
            f"labels.{name}": value
            for name, value in labels_in(fields).items()
            if values.get(field_named(name)) != value
        }
        yield from ((field, value) for field, value in values.items() if value)
