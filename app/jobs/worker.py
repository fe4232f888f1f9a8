"""Runs the next job on a job worker."""

import shutil
import socket
import time
from functools import partial

import structlog
from sqlalchemy import select

from app.base import metrics
from app.base.errors import Unavailable
from app.domain.jobs.states import JobEnded, JobState
from app.domain.runbooks.run import RUNBOOK
from app.jobs.leasing import claim_job, finish_job, release_key, renew_lease, save_output
from app.jobs.preparing import checkout_of, execution_of, scratch_folder
from app.jobs.rows import action_of, lacks_commit, run_id_of
from app.jobs.runners import RUNNERS
from app.jobs.running.execution import Findings
from app.jobs.running.leftovers import are_all_dead
from app.jobs.running.output import Output
from app.jobs.runs.advancing import advance_run
from app.store.runtime import Runtime, UnitOfWork
from app.store.tables.jobs import JobRow, jobs

log = structlog.get_logger()

FINISHING_ATTEMPTS = 30


def run_next_job(runtime: Runtime) -> bool:
    """Run one job to its end. Returns whether there was one."""
    _release_dead_jobs(runtime)
    job = runtime.run(claim_job)
    if job is None:
        return False
    with structlog.contextvars.bound_contextvars(job_id=job.id):
        if job.kind != RUNBOOK:
            _Run(runtime, job).run()
        if run_id := run_id_of(job):
            # If this is never reached, the jobs sweep does it.
            runtime.run(partial(advance_run, run_id=run_id))
    return True


class _Run:
    def __init__(self, runtime: Runtime, job: JobRow) -> None:
        self._runtime = runtime
        self._job = job
        self._output = Output(runtime.redactor())
        self._findings = Findings(commit=job.commit)

    def run(self) -> None:
        log.info("job started", kind=self._job.kind)
        ending = None
        try:
            self._run_action()
        except JobEnded as ended:
            ending = JobEnded(self._output.redactor.text(str(ended)), ended.state)
        except Unavailable:
            ending = JobEnded("Tocsin could not run it, because the database did not answer.")
        except Exception:
            log.exception("job could not be run")
            ending = JobEnded("Tocsin could not run it. The job worker's log has the cause.")
        self._output.close()
        self._finish(ending)
        state = JobState.SUCCEEDED if ending is None else ending.state
        metrics.JOBS.labels(self._job.kind, state).inc()
        log.info("job ended", state=state)

    def _run_action(self) -> None:
        runtime, job = self._runtime, self._job
        if runtime.run(lambda work: lacks_commit(work, job)):
            raise JobEnded("Its approval did not name a commit, so nothing ran. Run it again.")
        checkout = runtime.run(lambda work: checkout_of(work, job))
        # A secret may have been stored since the job was claimed.
        self._output = Output(runtime.redactor())
        assert job.lease_token is not None
        with execution_of(
            runtime, job, checkout, job.lease_token, self._output, self._heartbeat
        ) as execution:
            execution.findings = self._findings
            action = action_of(job)
            RUNNERS[type(action)](action, execution, checkout)

    def _heartbeat(self) -> bool:
        def renew(work: UnitOfWork) -> JobEnded | None:
            ending = renew_lease(work, self._job)
            save_output(work, self._job.id, self._output.unsaved)
            return ending

        try:
            ending = self._runtime.run(renew)
        except Unavailable:
            return False
        self._output.mark_saved()
        if ending is not None:
            raise ending
        return True

    def _finish(self, ending: JobEnded | None) -> None:
        def finish(work: UnitOfWork) -> None:
            finish_job(work, self._job, self._findings, ending)
            save_output(work, self._job.id, self._output.unsaved)

        # If the database stays down, the lease expires and the job is reported as interrupted.
        for _ in range(FINISHING_ATTEMPTS):
            try:
                self._runtime.run(finish)
                return
            except Unavailable:
                time.sleep(1)


def _release_dead_jobs(runtime: Runtime) -> None:
    """Free the keys of jobs interrupted on this machine, once their processes have ended."""
    holding = select(jobs.c.id, jobs.c.lease_token).where(
        jobs.c.holds_key, jobs.c.state != JobState.RUNNING, jobs.c.worker == socket.gethostname()
    )
    for job in runtime.run(lambda work: work.execute(holding).all()):
        if are_all_dead(job.lease_token):
            shutil.rmtree(scratch_folder(runtime, job.lease_token), ignore_errors=True)
            runtime.run(partial(release_key, job_id=job.id))
