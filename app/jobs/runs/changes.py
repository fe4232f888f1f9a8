"""Tells a run's alert of its changes of state: what was tried, its evidence, and setbacks."""

from dataclasses import dataclass
from enum import StrEnum

import structlog
from sqlalchemy import exists, select

from app.base.control_characters import TERMINAL_CODES
from app.decide.model import input_of
from app.domain.alerts.holding import LONGEST_EVIDENCE, Evidence, RunNews, end_of
from app.domain.channels.text import printable, short
from app.domain.events.model import Cause, event_from
from app.domain.jobs.states import FAILURES, JobState
from app.domain.messages.model import DeliveryState
from app.domain.runbooks.progress import STEP_EDITED
from app.domain.runbooks.run import PlannedStep, StepState
from app.pipeline.late_news import add_to_ended_alert
from app.pipeline.service import process
from app.store.alert_queries import WHOLE_ALERTS
from app.store.db import Transaction
from app.store.job_output import end_of_output
from app.store.runtime import UnitOfWork
from app.store.tables.alerts import alerts
from app.store.tables.jobs import JobRow, run_steps
from app.store.tables.outbox import deliveries

log = structlog.get_logger()

LONGEST_REASON = 200


class Happening(StrEnum):
    STEP_RUNS = "step_runs"
    STEP_ENDED = "step_ended"
    NOTHING_TO_RUN = "nothing_to_run"
    AWAITS_APPROVAL = "awaits_approval"
    # The start gate keeps the run, or its next step, waiting.
    WITHHELD = "withheld"
    RUN_ENDED = "run_ended"


@dataclass(frozen=True, kw_only=True)
class RunChange:
    what: Happening
    # The new state of the step, or else of the run: a JobState or a StepState.
    state: str
    reason: str | None = None
    # None if the change is about the whole run.
    step: PlannedStep | None = None
    # The step's job. A wait and a skipped step have none.
    job_id: int | None = None


def on_change(work: UnitOfWork, run: JobRow, change: RunChange) -> None:
    """Called in the transaction that records the change, which holds the lock of the alert."""
    step = change.step and change.step.name
    log.info("run changed", run_id=run.id, what=change.what, step=step, state=change.state)
    alert = work.execute(WHOLE_ALERTS.where(alerts.c.id == run.alert_id)).first()
    if alert is None:
        return
    news = RunNews(
        run_id=run.id,
        tried=_tried(change),
        outdated=_still_running(change.step.name) if change.step else None,
        evidence=_evidence(work, run, change),
        setback=_setback(change),
    )
    if alert.resolved_at is not None:
        add_to_ended_alert(work, alert, news)
        return
    is_held_for_it = alert.hold is not None and run.id in alert.hold["run_ids"]
    causes = []
    if news.evidence or (news.tried and is_held_for_it):
        causes.append(Cause.STEP_ENDED)
    if news.setback and is_held_for_it:
        causes.append(Cause.RELEASED)
    if causes:
        event = event_from(alert.body)
        inputs = [
            input_of(cause, alert.key, event, alert_id=alert.id, run_news=news) for cause in causes
        ]
        process(work, work.config(), inputs)


def is_failure_in_held_page(tx: Transaction, run: JobRow) -> bool:
    """Whether one step of the run went wrong, and that let a held page go, which says so."""
    went_wrong = select(*run_steps.c["name", "state"]).where(
        run_steps.c.run_id == run.id,
        run_steps.c.state.in_(FAILURES) | (run_steps.c.reason == STEP_EDITED),
    )
    has_held_page = exists().where(
        deliveries.c.alert_id == run.alert_id,
        deliveries.c.held_until.is_not(None),
        deliveries.c.state.in_((DeliveryState.PENDING, DeliveryState.DELIVERED)),
    )
    steps = tx.execute(went_wrong).all()
    hold = tx.execute(
        select(alerts.c.hold).where(alerts.c.id == run.alert_id, has_held_page)
    ).scalar()
    if len(steps) != 1 or hold is None or run.id not in hold["run_ids"]:
        return False
    ending: str = hold["ending"] or ""
    return ending.startswith(f"step {steps[0].name} {_in_words(steps[0].state)}")


def _still_running(step: str) -> str:
    return f"{step} is still running"


def _tried(change: RunChange) -> str | None:
    if change.step and change.what is Happening.STEP_RUNS:
        return _still_running(change.step.name)
    has_run = change.what is Happening.STEP_ENDED and change.state != StepState.SKIPPED
    return f"{change.step.name} {_in_words(change.state)}" if change.step and has_run else None


def _setback(change: RunChange) -> str | None:
    """A run that succeeds is no setback: the sender needs time to see the fix."""
    subject = f"step {change.step.name}" if change.step else "the run"
    because = f" ({short(change.reason, LONGEST_REASON)})" if change.reason else ""
    if change.what is Happening.AWAITS_APPROVAL:
        return f"{subject} needed an approval"
    if change.what is Happening.WITHHELD:
        return f"{subject} was withheld{because}"
    if change.what is Happening.NOTHING_TO_RUN:
        return "it had no step to run for this alert"
    if change.state in (JobState.RUNNING, JobState.SUCCEEDED, StepState.SKIPPED):
        return None
    return f"{subject} {_in_words(change.state)}{because}"


def _in_words(state: str) -> str:
    is_passive = state in (JobState.CANCELLED, JobState.INTERRUPTED)
    return f"was {state}" if is_passive else state.replace("_", " ")


def _evidence(work: UnitOfWork, run: JobRow, change: RunChange) -> Evidence | None:
    step, job_id = change.step, change.job_id
    if change.what is not Happening.STEP_ENDED or not (step and step.attach and job_id):
        return None
    # More than is kept, since colour codes are taken out.
    output = end_of_output(work, job_id, 4 * LONGEST_EVIDENCE)
    text = end_of(printable(TERMINAL_CODES.sub("", output)))
    if not text:
        return None
    return Evidence(
        runbook=run.action["runbook"],
        step=step.name,
        state=change.state,
        job_id=job_id,
        text=text,
        attached_at=work.now(),
    )
