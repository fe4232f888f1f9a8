"""Closes the alerts of deleted sources, which no sender can resolve any more."""

from sqlalchemy import exists

from app.access.roles import SYSTEM
from app.alerts.service import input_about
from app.decide.model import Input
from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, Cause
from app.pipeline.feeding import feed
from app.store.alert_queries import WHOLE_ALERTS
from app.store.db import AnyRow
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts
from app.store.tables.outbox import deliveries


def close_alerts_of_deleted_sources(sweep_run: SweepRun) -> None:
    if not (deleted := _deleted_sources(sweep_run.run(lambda work: work.config()))):
        return
    # An alert that ends before its first attempt pages no one, so its messages go first.
    is_being_sent = exists().where(
        deliveries.c.alert_id == alerts.c.id, deliveries.c.finished_at.is_(None)
    )
    left_open = WHOLE_ALERTS.where(
        alerts.c.state == FIRING, alerts.c.source.in_(deleted), ~is_being_sent
    )
    feed(sweep_run, left_open, _closing)


def _deleted_sources(config: Config) -> set[str]:
    """Deleting a source retires its token, and the record of that stays."""
    owners = (owner.partition(" ") for owner in config.stored_of(kinds.ROTATION.name))
    known = {name for kind, _, name in owners if kind == kinds.SOURCE.name}
    return known - config.stored_of(kinds.SOURCE.name).keys()


def _closing(alert: AnyRow) -> Input:
    return input_about(alert, Cause.CLOSED, SYSTEM.name, f"Its source {alert.source} was deleted.")
