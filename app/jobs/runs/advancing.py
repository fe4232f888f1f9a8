"""Moves a run on: records the step that ended, and begins the next.

It works only from stored rows, so any process can do it, as often as it likes. A job worker does
it after each step, and the jobs sweep does it for waits and after a crash.
"""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import exists, insert, select, update

from app.base.durations import format_duration
from app.domain.alerts.model import Ending
from app.domain.events.model import FIRING, Event, event_from
from app.domain.jobs.action import JobAction
from app.domain.jobs.model import NewJob, Origin
from app.domain.jobs.states import UNFINISHED, UNSTARTED, JobState, Verification
from app.domain.runbooks.progress import (
    ALERT_ENDED,
    Ended,
    outcome_of,
    why_condition_fails,
    why_edited,
    why_skipped,
)
from app.domain.runbooks.run import PlannedStep, StepState
from app.domain.runbooks.wait import Wait
from app.jobs.conditions import Condition
from app.jobs.drift import recheck_drift
from app.jobs.gate import Gate
from app.jobs.leasing import release_key
from app.jobs.rows import find_job, lock_alert_of, plan_of, tidies_up
from app.jobs.runs.changes import Happening, RunChange, on_change
from app.jobs.runs.waiting import runs_still_waiting
from app.pipeline.cancelled_jobs import ask_to_stop, cancel_unstarted
from app.pipeline.job_transitions import end_jobs
from app.pipeline.new_jobs import next_job_id, open_jobs
from app.store.alert_queries import BODY
from app.store.db import Transaction
from app.store.listening import read_listening
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts
from app.store.tables.jobs import JobRow, StepRow, jobs, run_steps, runs


def advance_runs(sweep_run: SweepRun) -> None:
    may_move = runs.c.id.not_in(sweep_run.run(runs_still_waiting))
    sweep_run.each(
        select(runs.c.id).where(runs.c.is_open, may_move).order_by(runs.c.id), advance_run
    )


def advance_run(work: UnitOfWork, run_id: int) -> None:
    if lock_run(work, run_id):
        _Advance(work, find_job(work, run_id)).run()


def lock_run(tx: Transaction, run_id: int) -> bool:
    """Its alert cannot end, and no one else can move it, until the commit. True if it is open."""
    lock_alert_of(tx, run_id)
    locked = select(runs.c.is_open).where(runs.c.id == run_id).with_for_update(key_share=True)
    return bool(tx.execute(locked).scalar())


@dataclass(frozen=True)
class _AlertNow:
    event: Event
    has_ended: bool
    # When its sender resolved it. An expiry or a manual close proves nothing.
    resolved_at: datetime | None


class _Advance:
    def __init__(self, work: UnitOfWork, run: JobRow) -> None:
        self._work = work
        self._run = run
        self._plan = plan_of(run)
        self._now = work.now()
        self._alert = _alert_of(work, run)
        self._ended: dict[str, Ended] = {}
        # Set if nothing more may run, not even the steps marked `always`.
        self._cancel_reason = self._why_cancelled()
        # Set after an edit too. Only the steps that tidy up may run then.
        self._stop_reason = self._cancel_reason or self._why_outdated()

    def run(self) -> None:
        if self._run.state in UNSTARTED:
            self._report_hold_up(self._run, None)
            return
        reached = self._work.execute(select(run_steps).where(run_steps.c.run_id == self._run.id))
        rows: dict[str, StepRow] = {row.name: row for row in reached}
        for step in self._plan.steps:
            row = rows.get(step.name) or self._reach(step)
            if row.finished_at is not None:
                self._ended[step.name] = Ended(row.state, row.reason, row.job_id)
            elif ended := self._follow(step, row):
                self._end_step(step, ended)
            else:
                return
        self._end_run()

    def _why_cancelled(self) -> str | None:
        run = self._run
        if run.state not in UNFINISHED:
            return run.error or "the run has ended"
        return run.cancel_reason

    def _why_outdated(self) -> str | None:
        if self._run.state in UNSTARTED:
            return None
        return Gate(self._work).why_outdated(self._run.id)

    def _why_stopped(self, step: PlannedStep) -> str | None:
        is_outdated = self._stop_reason and not self._cancel_reason
        if not (is_outdated and tidies_up(self._work, self._run, step)):
            return self._stop_reason
        assert self._run.event is not None
        runbook = self._work.config().runbooks.get(self._plan.runbook)
        return why_edited(step, runbook, event_from(self._run.event))

    def _reach(self, step: PlannedStep) -> StepRow:
        """It is this step's turn. Its row and its job are stored together."""
        state: str = StepState.WAITING
        job_id = None
        if reason := self._why_skip(step):
            # A cancelled step stops those after it, even if the edit is undone meanwhile.
            is_cancelled = reason == self._stop_reason and not self._cancel_reason
            state = JobState.CANCELLED if is_cancelled else StepState.SKIPPED
        elif isinstance(step.action, JobAction):
            job = self._new_job(step, step.action)
            open_jobs(self._work, self._work.config(), [job], self._now)
            state, job_id = job.state, job.id
        values = {"state": state, "reason": reason, "job_id": job_id, "reached_at": self._now}
        stored = insert(run_steps).values(run_id=self._run.id, name=step.name, **values)
        row: StepRow = self._work.execute(stored.returning(run_steps)).one()
        return row

    def _why_skip(self, step: PlannedStep) -> str | None:
        if reason := why_skipped(step, self._ended) or self._why_stopped(step):
            return reason
        is_what_it_waits_for = isinstance(step.action, Wait) and step.action.until
        if self._is_unwanted(step) and not is_what_it_waits_for:
            return ALERT_ENDED
        return why_condition_fails(step, self._alert.event)

    def _is_unwanted(self, step: PlannedStep) -> bool:
        return self._alert.has_ended and self._run.alert_key is not None and not step.always

    def _new_job(self, step: PlannedStep, action: JobAction) -> NewJob:
        run = self._run
        # The run's approval named no commit, so it cannot cover files that come from git.
        needs_own_approval = run.is_gated and self._work.config().runs_from_git(action)
        return NewJob(
            id=next_job_id(self._work),
            action=action,
            # With no alert key: the gate and the pipeline reach a step through its run.
            origin=Origin(
                rule=run.rule,
                person=run.person,
                alert_id=run.alert_id,
                event_id=run.event_id,
                event=run.event,
                run_id=run.id,
                step=step.name,
            ),
            revision=run.revision,
            require_approval=step.require_approval or needs_own_approval,
            approval_ttl=step.approval_ttl or run.approval_ttl,
        )

    def _follow(self, step: PlannedStep, row: StepRow) -> Ended | None:
        """How the step ended, or None while it goes on."""
        if row.state in (StepState.SKIPPED, JobState.CANCELLED):
            return Ended(row.state, row.reason)
        if isinstance(step.action, Wait):
            return self._follow_wait(step, step.action, row.reached_at)
        return self._follow_job(step, row)

    def _follow_wait(self, step: PlannedStep, wait: Wait, began_at: datetime) -> Ended | None:
        listening = read_listening(self._work)
        deadline = listening.deadline_for_resolve(began_at, wait.longest)
        resolved_at = self._alert.resolved_at
        if wait.until and resolved_at is not None and resolved_at <= deadline:
            return Ended(JobState.SUCCEEDED, "its alert resolved")
        if reason := self._why_stopped(step):
            return Ended(JobState.CANCELLED, reason)
        if self._is_unwanted(step) or (wait.until and self._alert.has_ended):
            return Ended(StepState.SKIPPED, ALERT_ENDED)
        if not wait.until:
            return Ended(JobState.SUCCEEDED) if began_at + wait.longest <= self._now else None
        if not listening.has_passed(deadline, self._now):
            return None
        reason = f"the alert did not resolve within {format_duration(wait.longest)}"
        return Ended(JobState.TIMED_OUT, reason)

    def _follow_job(self, step: PlannedStep, row: StepRow) -> Ended | None:
        work, run, job = self._work, self._run, self._job_of(step)
        unwanted = self._why_stopped(step) or (ALERT_ENDED if self._is_unwanted(step) else None)
        if job.state in UNFINISHED and unwanted:
            cancel_unstarted(work, [job.id], unwanted)
            if run.cancelled_by is not None:
                ask_to_stop(work, jobs.c.id == job.id, run.cancelled_by, unwanted)
            job = self._job_of(step)
        if job.state not in UNFINISHED:
            was_skipped = job.started_at is None and job.error == ALERT_ENDED
            return Ended(StepState.SKIPPED if was_skipped else job.state, job.error, job.id)
        if (job.state, job.id) != (row.state, row.job_id):
            self._update_step(step, state=job.state, job_id=job.id)
            if job.state == JobState.RUNNING:
                on_change(
                    work, run, RunChange(what=Happening.STEP_RUNS, state=job.state, step=step)
                )
        self._report_hold_up(job, step)
        return None

    def _job_of(self, step: PlannedStep) -> JobRow:
        """The latest, since an apply follows the job that made its plan."""
        its_own = select(jobs).where(jobs.c.run_id == self._run.id, jobs.c.step == step.name)
        job: JobRow = self._work.execute(its_own.order_by(jobs.c.id.desc()).limit(1)).one()
        return job

    def _report_hold_up(self, job: JobRow, step: PlannedStep | None) -> None:
        """Once for each reason. Waiting for another job's key is only waiting one's turn."""
        if job.state == JobState.AWAITING_APPROVAL:
            what, reason = Happening.AWAITS_APPROVAL, f"approval {job.id} is pending"
        elif job.waiting_reason and job.refusals[-1]["condition"] != Condition.KEY:
            what, reason = Happening.WITHHELD, job.waiting_reason
        else:
            return
        is_news = (runs.c.id == self._run.id, runs.c.held_up_by.is_distinct_from(reason))
        if self._work.execute(update(runs).where(*is_news).values(held_up_by=reason)).rowcount:
            job_id = job.id if step else None
            change = RunChange(what=what, state=job.state, reason=reason, step=step, job_id=job_id)
            on_change(self._work, self._run, change)

    def _update_step(self, step: PlannedStep, **values: object) -> None:
        its_row = (run_steps.c.run_id == self._run.id, run_steps.c.name == step.name)
        self._work.execute(update(run_steps).where(*its_row).values(values))

    def _end_step(self, step: PlannedStep, ended: Ended) -> None:
        self._ended[step.name] = ended
        self._update_step(step, **ended._asdict(), finished_at=self._now)
        self._work.execute(update(runs).where(runs.c.id == self._run.id).values(held_up_by=None))
        change = RunChange(what=Happening.STEP_ENDED, step=step, **ended._asdict())
        on_change(self._work, self._run, change)
        if self._has_nothing_to_run(step):
            change = RunChange(what=Happening.NOTHING_TO_RUN, state=self._run.state)
            on_change(self._work, self._run, change)

    def _has_nothing_to_run(self, latest: PlannedStep) -> bool:
        """Whether this was the last of its main steps, and all of them were skipped."""
        names = [step.name for step in self._plan.main_steps]
        if self._stop_reason or latest.name not in names[-1:]:
            return False
        return all(self._ended[name].state == StepState.SKIPPED for name in names)

    def _was_stopped_for_good(self) -> bool:
        """By a cancel or a rejection. After an edit, its rule may start another run."""
        blocks_retry = exists().where(jobs.c.run_id == self._run.id, jobs.c.bar.is_not(None))
        return bool(self._cancel_reason or self._work.execute(select(blocks_retry)).scalar())

    def _end_run(self) -> None:
        work, run = self._work, self._run
        if run.state == JobState.RUNNING:
            state, error = outcome_of(self._plan.steps, self._ended, self._stop_reason)
            needs_verification = state is JobState.SUCCEEDED and run.verify_within
            ended = end_jobs(JobState.RUNNING, state, error).where(jobs.c.id == run.id)
            verification = Verification.PENDING if needs_verification else None
            if state is JobState.CANCELLED and not self._was_stopped_for_good():
                ended = ended.values(bar=None)
            work.execute(ended.values(verification=verification))
            if state is JobState.SUCCEEDED:
                recheck_drift(work, run)
        release_key(work, run.id)
        work.execute(update(runs).where(runs.c.id == run.id).values(is_open=False))
        run = find_job(work, run.id)
        on_change(work, run, RunChange(what=Happening.RUN_ENDED, state=run.state, reason=run.error))


def _alert_of(tx: Transaction, run: JobRow) -> _AlertNow:
    assert run.event is not None
    columns = select(*alerts.c["state", "ending", "resolved_at"], BODY.label("body"))
    alert = tx.execute(columns.where(alerts.c.id == run.alert_id)).first()
    if alert is not None and alert.state == FIRING:
        return _AlertNow(event_from(alert.body or run.event), has_ended=False, resolved_at=None)
    resolved_at = alert.resolved_at if alert and alert.ending == Ending.RESOLVED else None
    return _AlertNow(event_from(run.event), has_ended=True, resolved_at=resolved_at)
