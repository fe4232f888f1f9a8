"""Removes old records in small batches, keeping whatever is still needed."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Table,
    Update,
    and_,
    delete,
    exists,
    or_,
    select,
    true,
    tuple_,
    update,
)

from app.access.passwords import ATTEMPT_WINDOW
from app.access.sessions import SESSION_LASTS
from app.base.durations import parse_duration
from app.base.settings import Settings
from app.domain.alerts.flapping import FLAP_WINDOW
from app.domain.config.snapshot import Config
from app.domain.jobs.states import Verification
from app.domain.messages.model import DeliveryKind
from app.domain.rules.guardrails import CAP_WINDOW
from app.domain.rules.model import LONGEST_COOLDOWN, PER_VALUE
from app.domain.sources.model import Source
from app.store.flaps import STILL_FLAPS
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import SweepRun
from app.store.tables.access import form_submissions, sessions, sign_in_attempts
from app.store.tables.alerts import alerts, flaps, resolutions, rule_fires, sightings, watchdogs
from app.store.tables.chat import thread_alerts
from app.store.tables.events import events, raw_bodies
from app.store.tables.incidents import acknowledged_incidents
from app.store.tables.jobs import jobs
from app.store.tables.notes import alert_notes
from app.store.tables.outbox import deliveries, group_holds
from app.store.tables.rotas import rota_overrides
from app.store.tables.silences import silenced_alerts, silences

BATCH = 2000
# Prometheus repeats a resolve for this long, and the repeats must be recognised.
RESOLVE_REPEATED_FOR = timedelta(minutes=15)

# A resolved alert outlives the event that opened it, so it gets a copy of that event's body.
_COPY_BODIES_TO_ALERTS = (
    update(alerts)
    .where(alerts.c.id == events.c.id, alerts.c.body.is_(None), alerts.c.resolved_at.is_not(None))
    .values(body=events.c.body)
)


@dataclass(frozen=True, eq=False)
class _Pruning:
    table: Table
    # Grows with the table's id, so the scan can stop at the first recent row.
    created: Column[Any]
    cutoff: datetime
    is_unneeded: ColumnElement[bool]
    beforehand: Update | None = None


def prune(sweep_run: SweepRun) -> None:
    config, now = sweep_run.run(lambda work: (work.config(), work.now()))
    window = _longest_window(config)
    # One batch per table at a time, so that a backlog in one does not starve the others.
    positions: dict[_Pruning, Any] = dict.fromkeys(_prunings(sweep_run.runtime.settings, now))
    while positions and sweep_run.has_time:
        for pruning, after in list(positions.items()):
            positions[pruning] = sweep_run.run(partial(_prune_batch, pruning, after))
            if positions[pruning] is None:
                del positions[pruning]
    for column, kept_for in (
        (sightings.c.forget_at, timedelta()),
        (rule_fires.c.fired_at, parse_duration(LONGEST_COOLDOWN)),
        (group_holds.c.held_until, timedelta()),
        # Its first key is then used again, so no message under that key may be left to replay.
        (acknowledged_incidents.c.closed_at, sweep_run.runtime.settings.keep_deliveries),
        (rota_overrides.c.ends_at, sweep_run.runtime.settings.keep_alerts),
        (sessions.c.expires_at, timedelta()),
        (form_submissions.c.created_at, SESSION_LASTS),
        (sign_in_attempts.c.at, ATTEMPT_WINDOW),
    ):
        sweep_run.run(partial(_prune_state, column, now - kept_for))
    repeats_over = now - window - RESOLVE_REPEATED_FOR
    has_no_recheck = resolutions.c.recheck_at.is_(None)
    sweep_run.run(partial(_prune_state, resolutions.c.anchor_at, repeats_over, only=has_no_recheck))
    is_per_value = rule_fires.c.account.contains(PER_VALUE)
    cooled_down = now - _longest_cooldown_per_value(config)
    sweep_run.run(partial(_prune_state, rule_fires.c.fired_at, cooled_down, only=is_per_value))
    is_calm = flaps.c.flap_id.is_(None)
    sweep_run.run(partial(_prune_state, flaps.c.ended_at, now - FLAP_WINDOW, only=is_calm))
    sweep_run.run(_prune_silenced_alerts)
    for created in (alert_notes.c.created_at, thread_alerts.c.posted_at):
        has_no_alert = ~exists().where(alerts.c.id == created.table.c.alert_id)
        sweep_run.run(partial(_prune_state, created, now, only=has_no_alert))


def _prune_silenced_alerts(work: UnitOfWork) -> None:
    # The rows of a person's silence are deleted when its reminders are sent.
    is_needed = exists().where(
        silences.c.id == silenced_alerts.c.silence_id,
        or_(silences.c.expires_at > work.now(), silences.c.window.is_(None)),
    )
    key = silenced_alerts.primary_key.columns
    over = select(*key).where(~is_needed).limit(25 * BATCH).with_for_update(skip_locked=True)
    work.execute(delete(silenced_alerts).where(tuple_(*key).in_(over.correlate(None))))


def _prune_state(
    column: Column[datetime],
    cutoff: datetime,
    work: UnitOfWork,
    only: ColumnElement[bool] | None = None,
) -> None:
    """Prune a table of working state, which is small or has an index on its age."""
    key = column.table.primary_key.columns
    # Skipping locked rows keeps this out of the way of a batch that is deciding the same keys.
    is_old = column < cutoff if only is None else and_(column < cutoff, only)
    old = select(*key).where(is_old).limit(25 * BATCH).with_for_update(skip_locked=True)
    work.execute(delete(column.table).where(tuple_(*key).in_(old)))


def _prunings(settings: Settings, now: datetime) -> list[_Pruning]:
    events_cutoff = now - settings.keep_events
    deliveries_cutoff = now - settings.keep_deliveries
    alerts_cutoff = now - settings.keep_alerts
    later = events.alias("later")
    is_event_needed = or_(
        exists().where(
            alerts.c.id == events.c.alert_id,
            alerts.c.resolved_at.is_(None),
            or_(alerts.c.id == events.c.id, alerts.c.anchor_id == events.c.id),
        ),
        exists().where(alerts.c.id == events.c.id, alerts.c.body.is_(None)),
        exists().where(
            resolutions.c.key == events.c.key, resolutions.c.stale_event_id == events.c.id
        ),
        exists().where(watchdogs.c.key == events.c.key, watchdogs.c.anchor_id == events.c.id),
        # A duplicate with no body reads its anchor's, so the anchor is deleted one run later.
        exists().where(later.c.anchor_id == events.c.id, later.c.body.is_(None)),
    )
    # Messages are rendered from their alert, and an abandoned one can still be replayed.
    is_alert_needed = or_(exists().where(deliveries.c.alert_id == alerts.c.id), STILL_FLAPS)
    shows_who_was_notified = and_(
        deliveries.c.kind == DeliveryKind.FIRED,
        exists().where(
            alerts.c.id == deliveries.c.alert_id,
            or_(
                alerts.c.resolved_at.is_(None),
                alerts.c.resolved_at >= deliveries_cutoff,
                STILL_FLAPS,
            ),
        ),
    )
    jobs_cutoff = now - settings.keep_jobs
    apply, run = jobs.alias("apply"), jobs.alias("run")
    is_job_needed = or_(
        jobs.c.holds_key,
        jobs.c.is_unreported,
        jobs.c.verification.is_not_distinct_from(Verification.PENDING),
        exists().where(alerts.c.id == jobs.c.alert_id, alerts.c.resolved_at.is_(None)),
        exists().where(apply.c.plan_job_id == jobs.c.id),
        exists().where(run.c.id == jobs.c.run_id),
    )
    is_job_unneeded = and_(jobs.c.finished_at < jobs_cutoff, ~is_job_needed)
    return [
        _Pruning(jobs, jobs.c.created_at, jobs_cutoff, is_job_unneeded),
        _Pruning(
            deliveries,
            deliveries.c.created_at,
            deliveries_cutoff,
            and_(deliveries.c.finished_at < deliveries_cutoff, ~shows_who_was_notified),
        ),
        _Pruning(
            events, events.c.received_at, events_cutoff, ~is_event_needed, _COPY_BODIES_TO_ALERTS
        ),
        _Pruning(raw_bodies, raw_bodies.c.received_at, events_cutoff, true()),
        _Pruning(
            alerts,
            alerts.c.fired_at,
            alerts_cutoff,
            and_(alerts.c.resolved_at < alerts_cutoff, ~is_alert_needed),
        ),
        _Pruning(
            silences, silences.c.starts_at, alerts_cutoff, silences.c.expires_at < alerts_cutoff
        ),
    ]


def _prune_batch(pruning: _Pruning, after: Any, work: UnitOfWork) -> Any:
    """Prune the next rows in id order. Returns where to go on from, or None at the end."""
    id = pruning.table.c.id
    query = select(id, pruning.created).order_by(id).limit(BATCH)
    rows = work.execute(query if after is None else query.where(id > after)).all()
    old = [row_id for row_id, created in rows if created < pruning.cutoff]
    if old:
        in_batch = and_(id.between(old[0], old[-1]), pruning.created < pruning.cutoff)
        if pruning.beforehand is not None:
            work.execute(pruning.beforehand.where(in_batch))
        work.execute(delete(pruning.table).where(in_batch, pruning.is_unneeded))
    return rows[-1][0] if len(old) == BATCH else None


def _longest_window(config: Config) -> timedelta:
    return max([Source.dedup_window, *(source.dedup_window for source in config.sources.values())])


def _longest_cooldown_per_value(config: Config) -> timedelta:
    """At least a day, so that making a cooldown longer does not find it empty."""
    cooldowns = (rule.cooldown for rule in config.rules.in_order if rule.cooldown_by)
    return max([CAP_WINDOW, *filter(None, cooldowns)])
