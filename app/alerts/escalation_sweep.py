"""Sends the reminders and escalation steps that are due."""

from sqlalchemy import select

from app.alerts.service import input_about
from app.domain.events.model import Cause
from app.pipeline.feeding import feed
from app.store.alert_queries import WHOLE_ALERTS
from app.store.db import NOW
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts


def send_due_escalations(sweep_run: SweepRun) -> None:
    due = WHOLE_ALERTS.where(alerts.c.escalate_at <= select(NOW).scalar_subquery())
    feed(sweep_run, due, lambda alert: input_about(alert, Cause.ESCALATED))
