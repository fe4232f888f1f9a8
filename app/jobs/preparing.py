"""Gathers what a stored job needs in order to run on this worker."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from app.domain.events.model import event_from
from app.domain.jobs.states import JobEnded
from app.jobs.plans import read_plan
from app.jobs.rows import action_of, find_job, place_of
from app.jobs.running.checkout import Checkout, SavedPlan
from app.jobs.running.environment import inherited_environment, own_environment
from app.jobs.running.execution import Execution
from app.jobs.running.leftovers import MARKER_VARIABLE
from app.jobs.running.output import Output
from app.store.db import AnyRow
from app.store.runtime import Runtime, UnitOfWork


def checkout_of(work: UnitOfWork, job: AnyRow) -> Checkout:
    runtime = work.runtime
    plan_job = None if job.plan_job_id is None else find_job(work, job.plan_job_id)
    place = place_of(work, job)
    if place is None and (named := action_of(job).place):
        raise JobEnded(
            f"Its {named[0]} {named[1]} cannot be read. Save it again, then rerun the job."
        )
    saved_plan = None
    if plan_job is not None:
        content = read_plan(work, runtime.keyring, plan_job.id)
        if content is None:
            raise JobEnded("Its plan is no longer kept, so nothing was applied.")
        saved_plan = SavedPlan(content, plan_job.state_version)
    commit = (plan_job or job).commit
    return Checkout(runtime.settings, runtime.secrets, job.key, place, saved_plan, commit)


@contextmanager
def execution_of(
    runtime: Runtime,
    job: AnyRow,
    site: Checkout,
    marker: str,
    output: Output,
    pulse: Callable[[], bool],
) -> Iterator[Execution]:
    action = action_of(job)
    scratch = scratch_folder(runtime, marker)
    scratch.mkdir(mode=0o700, parents=True)
    try:
        # The only way that anything a sender wrote reaches a job.
        event_file = scratch / "event.json"
        event_file.write_bytes(msgspec.json.encode(_event_of(job)))
        environment = {
            **inherited_environment(runtime.settings.job_env_allow),
            **(own_environment(site.place, runtime.secrets) if site.place else {}),
            **own_environment(action, runtime.secrets),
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
            pulse=pulse,
        )
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def scratch_folder(runtime: Runtime, marker: str) -> Path:
    return runtime.settings.jobs_dir / "running" / marker


def _event_of(job: AnyRow) -> dict[str, object]:
    if job.event is None:
        return {}
    shape = msgspec.structs.asdict(event_from(job.event))
    return {"id": job.event_id, "alert_id": job.alert_id, **shape}
