"""Decides suppressed alerts again once their silence, inhibition or guardrail may be over."""

from sqlalchemy import exists, or_, select

from app.alerts.service import input_about
from app.alerts.silence_reminders import remind_after_silences
from app.decide.model import input_of
from app.domain.events.model import Cause, event_from
from app.pipeline.feeding import feed
from app.store.alert_queries import WHOLE_ALERTS
from app.store.db import NOW
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts, resolutions
from app.store.tables.config import config_head
from app.store.tables.events import events
from app.store.tables.inhibitions import inhibitors

_STALE_FIRINGS = select(
    resolutions.c.stale_event_id,
    resolutions.c.key,
    select(events.c.body).where(events.c.id == resolutions.c.stale_event_id).label("body"),
).where(resolutions.c.recheck_at <= select(NOW).scalar_subquery())


def recheck_withheld(sweep_run: SweepRun) -> None:
    remind_after_silences(sweep_run)
    is_due = alerts.c.owed_at <= select(NOW).scalar_subquery()
    # A silence may have been ended early, or a guardrail loosened.
    has_config_changed = alerts.c.owed_revision < select(config_head.c.revision).scalar_subquery()
    inhibitor = alerts.alias("holder")
    is_still_inhibited = exists().where(
        inhibitors.c.token == alerts.c.inhibition_token,
        inhibitors.c.alert_id == alerts.c.inhibited_by,
        inhibitor.c.id == inhibitors.c.alert_id,
        inhibitor.c.resolved_at.is_(None),
    )
    for is_suppressed, may_have_changed in (
        (alerts.c.owed_at.is_not(None), is_due),
        (alerts.c.inhibited_by.is_not(None), ~is_still_inhibited),
    ):
        query = WHOLE_ALERTS.where(is_suppressed, or_(may_have_changed, has_config_changed))
        feed(sweep_run, query, lambda alert: input_about(alert, Cause.REVIEWED))
    feed(
        sweep_run,
        _STALE_FIRINGS,
        lambda row: input_of(Cause.REVIEWED, row.key, event_from(row.body)),
    )
