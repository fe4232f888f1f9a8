"""The checks before a job starts: loads what `conditions` needs, and records each refusal.

Starts are counted apart from the decisions that created the jobs, since a job may wait for long.
"""

from collections.abc import Sequence
from datetime import datetime
from functools import cache, partial
from typing import Protocol

from marshmallow import ValidationError
from sqlalchemy import func, insert, select, true, update

from app.domain.alerts.model import is_acknowledged
from app.domain.events.model import FIRING, Cause, Event, Outcome, event_from
from app.domain.jobs.approval import ApprovalState
from app.domain.jobs.model import Pause
from app.domain.jobs.states import JobState
from app.domain.policies.inhibitors import Inhibitor
from app.domain.rules.guardrails import Budget
from app.domain.runbooks.run import RUNBOOK
from app.jobs.conditions import (
    Candidate,
    Condition,
    Refusal,
    RunOfStep,
    Situation,
    accounts_of_start,
    refusals_of,
    why_outdated,
)
from app.jobs.rows import action_of, code_source_of, is_planning, origin_of, plan_of, tidies_up
from app.pipeline.cancelled_jobs import cancel_unstarted
from app.pipeline.inhibitors import current_inhibitor
from app.store.alert_queries import BODY, EXPIRES_AT, LAST_SEEN_AT
from app.store.db import NOW, Transaction
from app.store.listening import read_listening
from app.store.runtime import UnitOfWork
from app.store.tables.alerts import alerts, rule_fires
from app.store.tables.config import config_head
from app.store.tables.events import events
from app.store.tables.jobs import JobRow, StoredJson, approvals, job_pause, jobs

REFUSALS_KEPT = 20

_DUPLICATE_OUTCOMES = (Outcome.DUPLICATE, Outcome.SILENCED, Outcome.INHIBITED)

_holder = jobs.alias("holder")
_key_holder = select(_holder.c.id).where(_holder.c.key == jobs.c.key, _holder.c.holds_key)
# A job, with everything about it that the gate reads.
JOBS_AT_GATE = (
    select(
        jobs,
        approvals.c.state.label("approval_state"),
        approvals.c.expires_at.label("approval_expires_at"),
        approvals.c.decided_at.label("approval_decided_at"),
        alerts.c.state.label("alert_state"),
        alerts.c.acknowledged_at,
        LAST_SEEN_AT.label("alert_seen_at"),
        EXPIRES_AT.label("alert_expires_at"),
        BODY.label("alert_body"),
        _key_holder.scalar_subquery().label("key_holder"),
    )
    .outerjoin(approvals, approvals.c.id == jobs.c.id)
    .outerjoin(alerts, (alerts.c.id == jobs.c.alert_id) & jobs.c.alert_key.is_not(None))
    .order_by(jobs.c.id)
)

_latest_event = (
    select(events.c.outcome, events.c.body)
    .where(events.c.alert_id == jobs.c.alert_id, events.c.cause == Cause.RECEIVED)
    .order_by(events.c.id.desc())
    .limit(1)
    .lateral()
)
_step = jobs.alias("step")
_step_approved_at = select(approvals.c.decided_at).where(
    approvals.c.id == _step.c.id, approvals.c.state == ApprovalState.APPROVED
)
_last_approval = select(func.max(_step_approved_at.scalar_subquery())).where(
    _step.c.run_id == jobs.c.id
)
_HISTORIES = select(
    jobs.c.id, _latest_event, _last_approval.scalar_subquery().label("step_approved_at")
).select_from(jobs.outerjoin(_latest_event, true()))


class _History(Protocol):
    """What has happened since a job was made. A row of _HISTORIES."""

    # Of the latest event that its alert received.
    outcome: str | None
    body: StoredJson | None
    # When a step of this run was last approved.
    step_approved_at: datetime | None


class JobAtGate(JobRow, Protocol):
    """A row of JOBS_AT_GATE."""

    approval_state: str | None
    approval_expires_at: datetime | None
    approval_decided_at: datetime | None
    alert_state: str | None
    acknowledged_at: datetime | None
    alert_seen_at: datetime | None
    alert_expires_at: datetime | None
    alert_body: StoredJson | None
    key_holder: int | None


def lock_gate(tx: Transaction) -> None:
    """Until the transaction ends, no one else starts a job, pauses or changes the configuration."""
    tx.advisory_lock("claiming jobs")
    tx.execute(select(config_head.c.revision).with_for_update(read=True))


def read_pause(tx: Transaction) -> Pause | None:
    current = select(job_pause).where(job_pause.c.until > NOW)
    row = tx.execute(current).first()
    return None if row is None else Pause(row.until, row.paused_by, row.reason)


class Gate:
    """Takes rows of JOBS_AT_GATE. Without `lock_gate`, its answers may be out of date at once."""

    def __init__(self, work: UnitOfWork) -> None:
        self._work = work
        self._read_ahead: dict[int, JobAtGate] = {}
        self._histories: dict[int, _History] = {}
        self.now = work.now()
        self._situation = Situation(
            config=work.config(),
            now=self.now,
            pause=read_pause(work),
            listening=read_listening(work),
            jobs_per_hour=work.runtime.settings.jobs_per_hour,
            starts=cache(partial(read_starts, work)),
        )

    def read_ahead(self, job_ids: list[int]) -> dict[int, JobAtGate]:
        """Read these jobs and their runs at once. The gate then misses later changes to them."""
        found = self._work.execute(JOBS_AT_GATE.where(jobs.c.id.in_(job_ids))).all()
        if run_ids := [job.run_id for job in found if job.run_id is not None]:
            found = [*found, *self._work.execute(JOBS_AT_GATE.where(jobs.c.id.in_(run_ids)))]
        self._read_ahead = {job.id: job for job in found}
        owners = [job.id for job in found if job.run_id is None]
        histories = self._work.execute(_HISTORIES.where(jobs.c.id.in_(owners)))
        self._histories = {row.id: row for row in histories}
        return self._read_ahead

    def refusals_of(self, job: JobAtGate) -> list[Refusal]:
        try:
            candidate = self._candidate(job)
        except ValidationError:
            reason = "this release of Tocsin cannot read its action"
            return [Refusal(Condition.READABLE, reason, is_final=True)]
        return list(refusals_of(candidate, self._situation))

    def refusals_by_id(self, job_id: int) -> list[Refusal]:
        return self.refusals_of(self._at_gate(job_id))

    def why_outdated(self, job_id: int) -> str | None:
        """Why the configuration no longer asks for this job."""
        return why_outdated(self._candidate(self._at_gate(job_id)), self._situation.config)

    def check(self, job: JobAtGate) -> Refusal | None:
        """Cancel the job if it can never start, or record why it waits. None if it may start."""
        refusal = next(iter(self.refusals_of(job)), None)
        if refusal is not None and refusal.is_final:
            self._cancel(job, refusal)
        elif job.state == JobState.QUEUED:
            self._record_wait(job, refusal)
        return refusal

    def count_start(self, job: JobAtGate) -> None:
        for account in sorted(accounts_of_start(self._candidate(job), self._situation.config)):
            assert job.event_id is not None
            count_start(self._work, account, self.now, job.event_id)

    def record(self, job: JobRow, refusal: Refusal) -> None:
        self._work.execute(
            update(jobs)
            .where(jobs.c.id == job.id)
            .values(refusals=self._refusals_with(job, refusal))
        )

    def _cancel(self, job: JobAtGate, refusal: Refusal) -> None:
        if refusal.condition is Condition.APPROVAL_IN_TIME:
            expired = {"state": ApprovalState.EXPIRED, "decided_at": NOW, "decided_by": None}
            its_own = update(approvals).where(approvals.c.id == job.id)
            self._work.execute(its_own.values(**expired, reason=refusal.reason))
        if cancel_unstarted(self._work, [job.id], refusal.reason):
            self.record(job, refusal)

    def _record_wait(self, job: JobAtGate, refusal: Refusal | None) -> None:
        reason = refusal and refusal.reason
        if reason == job.waiting_reason:
            return
        # A locked job is being cancelled, so skip it.
        queued = select(jobs.c.id).where(jobs.c.id == job.id, jobs.c.state == JobState.QUEUED)
        free = queued.with_for_update(key_share=True, skip_locked=True).correlate(None)
        noted = update(jobs).where(jobs.c.id.in_(free)).values(waiting_reason=reason)
        self._work.execute(
            noted.values(refusals=self._refusals_with(job, refusal)) if refusal else noted
        )

    def _refusals_with(self, job: JobRow, refusal: Refusal) -> Sequence[object]:
        entry = {"at": self.now, "condition": refusal.condition, "reason": refusal.reason}
        return [*job.refusals, entry][-REFUSALS_KEPT:]

    def _candidate(self, job: JobAtGate) -> Candidate:
        # A step's alert is that of its run.
        run = None if job.run_id is None else self._at_gate(job.run_id)
        owner = run or job
        has_alert_ended = owner.alert_key is not None and owner.alert_state != FIRING
        # What is left of a run goes by the event that started it.
        body = owner.event if has_alert_ended else owner.alert_body or owner.event
        is_always = run is not None and plan_of(run).step_named(job.step).always
        event = None if body is None else event_from(body)
        return Candidate(
            action=action_of(job),
            origin=origin_of(owner),
            is_gated=job.is_gated,
            is_planning=is_planning(job),
            code_source=code_source_of(self._work, job),
            event=event,
            latest_duplicate=None if has_alert_ended else self._latest_duplicate_of(owner),
            alert_id=job.alert_id,
            has_alert_ended=has_alert_ended and not is_always,
            alert_seen_at=None if is_always or has_alert_ended else owner.alert_seen_at,
            alert_expires_at=owner.alert_expires_at,
            is_acknowledged=is_acknowledged(owner.acknowledged_at, self.now) and not is_always,
            inhibitor=None if event is None else self._inhibitor_of(event, job.alert_id),
            approval=ApprovalState(job.approval_state) if job.approval_state else None,
            approval_expires_at=job.approval_expires_at,
            approved_at=self._last_approved_at(owner),
            key_holder=job.key_holder,
            run=None if run is None else self._run_of_step(run, job.step),
        )

    def _at_gate(self, job_id: int) -> JobAtGate:
        if job_id in self._read_ahead:
            return self._read_ahead[job_id]
        job: JobAtGate = self._work.execute(JOBS_AT_GATE.where(jobs.c.id == job_id)).one()
        return job

    def _history_of(self, job: JobRow) -> _History:
        if job.id in self._histories:
            return self._histories[job.id]
        history: _History = self._work.execute(_HISTORIES.where(jobs.c.id == job.id)).one()
        return history

    def _last_approved_at(self, job: JobAtGate) -> datetime | None:
        """For a run, that may be the approval of one of its steps."""
        own = job.approval_decided_at if job.approval_state == ApprovalState.APPROVED else None
        of_step = self._history_of(job).step_approved_at if job.kind == RUNBOOK else None
        return of_step or own

    def _run_of_step(self, run: JobAtGate, name: str | None) -> RunOfStep:
        step = plan_of(run).step_named(name)
        return RunOfStep(
            plan=plan_of(run),
            is_gated=run.is_gated,
            is_approved=run.is_gated or self._history_of(run).step_approved_at is not None,
            stop_reason=run.cancel_reason if run.state == JobState.RUNNING else "its run has ended",
            tidying_step=step if tidies_up(self._work, run, step) else None,
        )

    def _latest_duplicate_of(self, job: JobAtGate) -> Event | None:
        if job.alert_key is None:
            return None
        latest = self._history_of(job)
        # A duplicate is stored without a body if it is the same as what its alert shows.
        if latest.body is None or latest.outcome not in _DUPLICATE_OUTCOMES:
            return None
        event = event_from(latest.body)
        return event if event.status == FIRING else None

    def _inhibitor_of(self, event: Event, alert_id: int | None) -> Inhibitor | None:
        assert alert_id is not None
        inhibitions = self._situation.config.inhibitions
        return current_inhibitor(self._work, inhibitions, event, alert_id)


def read_starts(tx: Transaction, account: str, reach: int) -> Budget:
    """The counter's latest start, and the one `reach` starts back."""
    its_own = rule_fires.c.account == _stored_as(account)
    last = select(func.max(rule_fires.c.number)).where(its_own).correlate(None).scalar_subquery()
    wanted = rule_fires.c.number.in_([last, last - reach + 1])
    rows = tx.execute(select(rule_fires.c.number, rule_fires.c.fired_at).where(its_own, wanted))
    return Budget({row.number: row.fired_at for row in rows})


def count_start(tx: Transaction, account: str, now: datetime, event_id: int) -> None:
    """Callers must not overlap. Jobs are started under `lock_gate`."""
    number = read_starts(tx, account, 1).count + 1
    row = {"account": _stored_as(account), "number": number, "fired_at": now, "event_id": event_id}
    tx.execute(insert(rule_fires).values(row))


def _stored_as(account: str) -> str:
    return f"(starts) {account}"
