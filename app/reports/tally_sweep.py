"""Counts events for the overview."""

from app.reports.activity import tally_more
from app.store.sweeps.run import SweepRun


def tally_events(sweep_run: SweepRun) -> None:
    while sweep_run.has_time and sweep_run.run(tally_more):
        pass
