"""Conditions on alerts, for other features' queries."""

from sqlalchemy import ColumnElement, exists

from app.alerts.tables import alerts


def is_open(key: ColumnElement[str] | str) -> ColumnElement[bool]:
    return exists().where(alerts.c.key == key, alerts.c.resolved_at.is_(None))
