"""Decides again what was withheld, once the reason may have lifted."""

from sqlalchemy import or_, select

from app.alerts.service import input_about
from app.alerts.tables import alerts
from app.config.tables import config_head
from app.db import NOW
from app.events.model import Cause
from app.sweeps.feeding import feed
from app.sweeps.fence import Pass


def review_withheld(this_pass: Pass) -> None:
    is_due = alerts.c.owed_at <= select(NOW).scalar_subquery()
    # A silence may have been ended early, or a guardrail loosened.
    has_config_moved = alerts.c.owed_revision < select(config_head.c.revision).scalar_subquery()
    query = select(alerts).where(alerts.c.owed_at.is_not(None), or_(is_due, has_config_moved))
    feed(this_pass, query, lambda alert: input_about(alert, Cause.REVIEWED))
