"""Turns a finished dry run into a drift event: names and counts, never a value."""

from pathlib import Path

from app.db import AnyRow
from app.events.model import FIRING, RESOLVED, Event
from app.events.severity import WARNING
from app.jobs.kinds.playbook import Playbook
from app.jobs.kinds.tofu import PLAN, Tofu, describe_changes
from app.jobs.notices import attribution
from app.jobs.rows import action_of
from app.sources.model import DRIFT_SOURCE

_NAMED_IN_SUMMARY = 10


def drift_found_by(job: AnyRow) -> Event | None:
    """A firing event, a resolve for a clean run, or None if the job says nothing about drift."""
    action = action_of(job)
    if isinstance(action, Tofu) and job.kind == PLAN:
        # A plan made for an apply already has its approval, and must not set off a second.
        if action.is_destructive and job.result["has_changes"]:
            return None
        return _of_plan(job, action)
    if isinstance(action, Playbook) and action.check:
        # It saw nothing on the hosts that it missed, so it cannot call them clean.
        if not job.result["has_changes"] and not job.result["reached_every_host"]:
            return None
        return _of_check(job, action)
    return None


def clears(clean: Event, drifted: Event) -> bool:
    """Whether the clean run covered the hosts on which the drift was found."""
    return clean.labels.get("limit") in (None, "all", drifted.labels.get("limit"))


def _of_plan(job: AnyRow, action: Tofu) -> Event:
    changed = [f"{change['address']} ({change['action']})" for change in job.result["resources"]]
    counts = {name: str(count) for name, count in job.result["counts"].items()}
    what = describe_changes(job.result)
    return _event(job, "TofuDrift", action.workspace, what, "resources", changed, counts)


def _of_check(job: AnyRow, action: Playbook) -> Event:
    counts = {
        host: each["changed"] for host, each in job.result["hosts"].items() if each["changed"]
    }
    changed = [f"{host} ({count})" for host, count in counts.items()]
    # Only the base name: a subject that moves could not close what it opened.
    playbook = Path(action.playbook).name
    subject = f"{job.schedule or action.project}/{playbook}"
    labels = {"playbook": playbook, "changed": str(sum(counts.values()))}
    labels |= {"limit": action.limit} if action.limit else {}
    what = f"{labels['changed']} to change"
    return _event(job, "AnsibleDrift", subject, what, "hosts", changed, labels)


def _event(
    job: AnyRow,
    name: str,
    subject: str,
    what: str,
    noun: str,
    changed: list[str],
    labels: dict[str, str],
) -> Event:
    has_drifted = job.result["has_changes"]
    named = ", ".join(changed[:_NAMED_IN_SUMMARY]) + (", …" if changed[_NAMED_IN_SUMMARY:] else "")
    summary = f"{subject} has drifted: {what}. {named}" if has_drifted else f"{subject} is clean."
    return Event(
        source=DRIFT_SOURCE,
        kind="drift",
        name=name,
        status=FIRING if has_drifted else RESOLVED,
        severity=WARNING,
        host=subject,
        fingerprint=f"{name} {subject}",
        summary=summary.strip(),
        labels={**attribution(job), **labels},
        annotations={noun: "\n".join(changed)} if changed else {},
    )
