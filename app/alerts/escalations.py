"""Configuring escalations, and sending the reminders and steps that are due."""

from sqlalchemy import select

from app.alerts.service import input_about
from app.domain.config import kinds
from app.domain.events.model import Cause
from app.domain.expressions.conditions import check_compiled
from app.domain.policies.escalation import Escalation
from app.pipeline.feeding import feed
from app.resources.service import Resource
from app.store.alert_queries import WHOLE_ALERTS
from app.store.db import NOW
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts


class Escalations(Resource[Escalation]):
    kind = kinds.ESCALATION

    def validate(self, item: Escalation) -> None:
        check_compiled("when", item.compiled)


escalations = Escalations()


def send_due_escalations(sweep_run: SweepRun) -> None:
    due = WHOLE_ALERTS.where(alerts.c.escalate_at <= select(NOW).scalar_subquery())
    feed(sweep_run, due, lambda alert: input_about(alert, Cause.ESCALATED))
