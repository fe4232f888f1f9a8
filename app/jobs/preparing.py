"""Gathers what a stored job needs in order to run on this worker."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from app.base.secret_fields import secrets_in
from app.base.secrets import Secrets
from app.domain.events.model import event_as_dict, event_from
from app.domain.jobs.action import JobAction
from app.domain.jobs.code_sources import CodeSource
from app.domain.jobs.states import JobEnded
from app.jobs.plans import read_plan
from app.jobs.rows import action_of, code_source_of, find_job
from app.jobs.running.checkout import Checkout, SavedPlan
from app.jobs.running.environment import inherited_environment, own_environment
from app.jobs.running.execution import Execution
from app.jobs.running.leftovers import MARKER_VARIABLE
from app.jobs.running.output import Output
from app.store.runtime import Runtime, UnitOfWork
from app.store.stored_secrets import mark_given_to_job
from app.store.tables.jobs import JobRow


def checkout_of(work: UnitOfWork, job: JobRow) -> Checkout:
    runtime = work.runtime
    plan_job = None if job.plan_job_id is None else find_job(work, job.plan_job_id)
    source = code_source_of(work, job)
    if source is None and (named := action_of(job).code_source):
        raise JobEnded(
            f"Its {named[0]} {named[1]} cannot be read. Save it again, then rerun the job."
        )
    saved_plan = None
    if plan_job is not None:
        content = read_plan(work, runtime.keyring, plan_job.id)
        if content is None:
            raise JobEnded("Its saved plan was deleted, so nothing was applied. Run the job again.")
        assert plan_job.state_version is not None
        saved_plan = SavedPlan(content, plan_job.state_version)
    commit = (plan_job or job).commit
    secrets = _secrets_for(work, action_of(job), source)
    return Checkout(runtime.settings, secrets, job.key, source, saved_plan, commit)


def _secrets_for(work: UnitOfWork, action: JobAction, source: CodeSource | None) -> Secrets:
    # This reads the stored secrets again if one has changed.
    work.config()
    every, usable = work.runtime.secrets, work.runtime.secrets.for_jobs()
    names = {use.reference for owner in (action, source) if owner for use in secrets_in(owner)}
    for name in sorted(names):
        if usable.get(name) is None and every.get(name) is not None:
            raise JobEnded(
                f"The secret {name} was stored by someone without the execute permission,"
                " so no job can use it. Ask an admin to store it again."
            )
    mark_given_to_job(work, names)
    return usable


@contextmanager
def execution_of(
    runtime: Runtime,
    job: JobRow,
    checkout: Checkout,
    marker: str,
    output: Output,
    heartbeat: Callable[[], bool],
) -> Iterator[Execution]:
    action = action_of(job)
    scratch = scratch_folder(runtime, marker)
    scratch.mkdir(mode=0o700, parents=True)
    try:
        # Besides a runbook's parameters, the only way that a sender's text reaches a job.
        event_file = scratch / "event.json"
        event_file.write_bytes(msgspec.json.encode(_event_of(job)))
        environment = {
            **inherited_environment(runtime.settings.job_env_allow),
            **(
                own_environment(checkout.code_source, checkout.secrets)
                if checkout.code_source
                else {}
            ),
            **own_environment(action, checkout.secrets),
            "TOCSIN_JOB_ID": str(job.id),
            "TOCSIN_EVENT": str(event_file),
            MARKER_VARIABLE: marker,
        }
        yield Execution(
            environment=environment,
            scratch=scratch,
            output=output,
            timeout=action.timeout,
            grace=action.grace,
            heartbeat=heartbeat,
        )
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def scratch_folder(runtime: Runtime, marker: str) -> Path:
    return runtime.settings.jobs_dir / "running" / marker


def _event_of(job: JobRow) -> dict[str, object]:
    if job.event is None:
        return {}
    fields = event_as_dict(event_from(job.event))
    return {"id": job.event_id, "alert_id": job.alert_id, **fields}
