"""Which of the alerts that now fire some matchers cover."""

from collections.abc import Iterator, Sequence

import msgspec
from sqlalchemy import ColumnElement, Text, cast, func

from app.alerts.queries import BODY, each_firing
from app.alerts.tables import alerts
from app.db import Transaction
from app.events.model import Event
from app.silences.model import Matcher


def covered_alerts(tx: Transaction, matchers: Sequence[Matcher]) -> Iterator[tuple[int, Event]]:
    hints = [_hint(matcher) for matcher in matchers if matcher.op == "=" and matcher.value]
    for alert_id, event in each_firing(tx, *hints):
        if all(matcher.matches(event) for matcher in matchers):
            yield alert_id, event


def _hint(matcher: Matcher) -> ColumnElement[bool]:
    """Lets the database pass over most of the alerts that cannot match."""
    if matcher.field in ("source", "name", "host", "severity"):
        return alerts.c[matcher.field] == matcher.value
    return func.strpos(cast(BODY, Text), msgspec.json.encode(matcher.value).decode()) > 0
