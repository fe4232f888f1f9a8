"""Finds the processes of a job whose worker died, by a marker in their environment."""

from contextlib import suppress

import psutil

MARKER_VARIABLE = "TOCSIN_JOB_MARKER"
KEEPER = "app.jobs.running.keeper"


def are_all_dead(marker: str) -> bool:
    """Whether the job has no process left on this machine. Kills any whose keeper has died."""
    marked = [
        process
        for process in psutil.process_iter(["environ", "cmdline"])
        if (process.info["environ"] or {}).get(MARKER_VARIABLE) == marker
    ]
    if not any(KEEPER in (process.info["cmdline"] or ()) for process in marked):
        for process in marked:
            with suppress(psutil.Error):
                process.kill()
    return not marked
