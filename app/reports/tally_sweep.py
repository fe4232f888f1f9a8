"""Counts events for the overview."""

from app.reports.activity import tally_more
from app.store.sweeps.run import Pass


def tally_events(this_pass: Pass) -> None:
    while this_pass.has_time and this_pass.run(tally_more):
        pass
