"""Turns a finished dry run into a drift event: names and counts, never a value."""

from app.domain.events.model import FIRING, RESOLVED, Event
from app.domain.events.severity import WARNING
from app.domain.sources.model import DRIFT_SOURCE
from app.jobs.notices import attribution
from app.jobs.rows import action_of
from app.store.db import AnyRow


def drift_found_by(job: AnyRow) -> Event | None:
    """A firing event, a resolve for a clean run, or None if the job says nothing about drift."""
    has_applied = job.plan_job_id is not None
    drift = None if has_applied else action_of(job).drift_in(job.result, job.schedule)
    if drift is None:
        return None
    has_drifted = job.result["has_changes"]
    if has_drifted and job.recheck_of is not None:
        # The alert is open already. Raising it again would set off the fix that just failed.
        return None
    return Event(
        source=DRIFT_SOURCE,
        kind="drift",
        name=drift.alert_name,
        status=FIRING if has_drifted else RESOLVED,
        severity=WARNING,
        host=drift.subject,
        fingerprint=f"{drift.alert_name} {drift.subject}",
        summary=drift.summary if has_drifted else f"{drift.subject} is clean.",
        labels={**attribution(job), **drift.labels},
        annotations=drift.annotations,
    )


def clears(clean: Event, drifted: Event) -> bool:
    """Whether the clean run covered the hosts on which the drift was found."""
    return clean.labels.get("limit") in (None, "all", drifted.labels.get("limit"))
