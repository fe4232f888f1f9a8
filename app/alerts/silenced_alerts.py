"""Finds the firing alerts that a silence's matchers match."""

from collections.abc import Iterator, Sequence

import msgspec
from sqlalchemy import ColumnElement, Text, cast, func

from app.domain.events.model import Event
from app.domain.policies.silence import Matcher
from app.store.alert_queries import BODY, each_firing
from app.store.db import Transaction
from app.store.tables.alerts import alerts


def covered_alerts(tx: Transaction, matchers: Sequence[Matcher]) -> Iterator[tuple[int, Event]]:
    prefilters = [
        _prefilter(matcher) for matcher in matchers if matcher.op == "=" and matcher.value
    ]
    for alert_id, event in each_firing(tx, *prefilters):
        if all(matcher.matches(event) for matcher in matchers):
            yield alert_id, event


def _prefilter(matcher: Matcher) -> ColumnElement[bool]:
    """Lets the database skip most of the alerts that cannot match."""
    if matcher.field in ("source", "name", "host", "severity"):
        return alerts.c[matcher.field] == matcher.value
    return func.strpos(cast(BODY, Text), msgspec.json.encode(matcher.value).decode()) > 0
