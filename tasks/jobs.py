"""The tasks of a job worker."""

from app.approvals.staleness import take_readings
from app.jobs.worker import run_next_job
from app.runtime import Wake
from tasks.celery import app
from tasks.process import runtime


@app.task(name=Wake.JOBS.value)
def run() -> None:
    run_next_job(runtime())


@app.task(name=Wake.READINGS.value)
def read_states() -> None:
    take_readings(runtime())
