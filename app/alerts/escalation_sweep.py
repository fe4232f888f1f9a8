"""Sends the reminders and escalation steps that have fallen due."""

from sqlalchemy import select

from app.alerts.queries import WHOLE_ALERTS
from app.alerts.service import input_about
from app.alerts.tables import alerts
from app.db import NOW
from app.events.model import Cause
from app.sweeps.feeding import feed
from app.sweeps.fence import Pass


def escalate_unanswered(this_pass: Pass) -> None:
    due = WHOLE_ALERTS.where(alerts.c.escalate_at <= select(NOW).scalar_subquery())
    feed(this_pass, due, lambda alert: input_about(alert, Cause.ESCALATED))
