"""An alert's timeline as lines that a person reads. It works on the API's JSON too."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

# A timeline entry or a part of one, from the service or as JSON.
Item = dict[str, Any]

_DECIDING = ("received", "reviewed", "overdue")


class Line(NamedTuple):
    at: datetime | str
    word: str
    text: str
    # The console page of its event or job.
    path: str | None = None


def story_of(events: list[Item], alert: Item | None = None) -> list[Line]:
    """Given the events oldest first. With their alert, it also tells what no event records."""
    lines = [*_lines(events), *(_unrecorded(events, alert) if events and alert else ())]
    return sorted(lines, key=lambda line: _time(line.at))


def deciding_event(events: list[Item]) -> Item | None:
    """The latest firing that caused a message or a job, or else the latest that was decided."""
    firings = [one for one in events if one["cause"] in _DECIDING and one["status"] == "firing"]
    acted_on = [one for one in firings if one["deliveries"] or one["jobs"]]
    decided = [one for one in firings if one["outcome"] != "duplicate"]
    return next(reversed(acted_on or decided or firings), None)


def _time(at: datetime | str) -> datetime:
    return datetime.fromisoformat(str(at))


def _unrecorded(events: list[Item], alert: Item) -> Iterator[Line]:
    """Without these, an alert that is sent every minute would seem to have gone quiet."""
    arrivals = {_time(event["received_at"]) for event in events}
    if alert["repeats"] and _time(alert["last_seen_at"]) not in arrivals:
        which = f"latest of {alert['repeats']:,} repeats" if alert["repeats"] > 1 else "one repeat"
        text = f"firing from {alert['source']}: {which}; those that changed nothing are not listed"
        yield Line(alert["last_seen_at"], "repeated", text)
    if alert["state"] == "firing" and alert["owed_at"]:
        yield Line(alert["owed_at"], "next", "what was held back will be decided again")


def _lines(events: list[Item]) -> Iterator[Line]:
    duplicates = [event for event in events if event["outcome"] == "duplicate"]
    for event in events:
        if event["outcome"] != "duplicate":
            yield from _event(event)
        for note in event["notes"]:
            yield Line(note["created_at"], "note", f"{note['author']}: {note['text']}")
    if duplicates:
        last, count = duplicates[-1], sum(1 + one["folded"] for one in duplicates)
        yield Line(last["received_at"], "duplicate", f"{count} in all; {last['reason']}")


def _event(event: Item) -> Iterator[Line]:
    arrival = f"{event['status']} from {event['source']}: " if event["cause"] == "received" else ""
    folded = f" (and {event['folded']:,} more like it before this)" if event["folded"] else ""
    yield Line(
        event["received_at"],
        event["outcome"],
        f"{arrival}{event['reason']}{folded}",
        f"/events/{event['id']}",
    )
    for delivery in event["deliveries"]:
        yield from _attempts(delivery)
    for job in event["jobs"]:
        yield from _job(job)


def destination_of(delivery: Item) -> str:
    channel, recipient = delivery["channel"], delivery["recipient"]
    return f"{channel} for {recipient}" if recipient else str(channel)


def _attempts(delivery: Item) -> Iterator[Line]:
    what, status = f"{delivery['kind']} message to {destination_of(delivery)}", delivery["status"]
    for failure in delivery["failures"] or ():
        yield Line(failure["at"], "failed", f"{what}: {failure['error']}")
    if status == "queued":
        why = f": {delivery['detail']}" if delivery["detail"] else ""
        yield Line(delivery["created_at"], status, f"{what} has not been sent yet{why}")
    elif status == "failing":
        yield Line(delivery["last_attempt_at"], status, f"{what} will be tried again")
    elif status == "delivered":
        size = delivery["group_size"] or 1
        grouped = f", with {size - 1} more" if size > 1 else ""
        how = f", {delivery['detail']}" if delivery["detail"] else ""
        text = f"{what}, at attempt {delivery['attempts']}{grouped}{how}"
        yield Line(delivery["finished_at"], status, text)
    else:
        yield Line(delivery["finished_at"], status, f"{what}: {delivery['detail']}")


def _job(job: Item) -> Iterator[Line]:
    name = f"job {job['id']} ({job['kind']}, {job['started_by']})"
    path = f"/jobs/{job['id']}"
    if job["steps"]:
        name = f"run {job['id']} ({job['description']}, {job['started_by']})"
        path = f"/runs/{job['id']}"
    elif job["run_id"]:
        name = f"step {job['step']} of run {job['run_id']} (job {job['id']})"
    for notice in job["notices"]:
        yield from _attempts(notice)
    if (approval := job["approval"]) and approval["decided_at"]:
        who = f"by {approval['decided_by']}" if approval["decided_by"] else approval["reason"]
        yield Line(approval["decided_at"], approval["state"], f"approval {job['id']}: {who}")
    for refusal in job["refusals"]:
        # The line for a cancellation has its reason already.
        if refusal["reason"] != job["error"]:
            yield Line(refusal["at"], "held", f"{name}: {refusal['reason']}", path)
    if job["started_at"]:
        text = name if job["steps"] else f"{name} on {job['worker']}"
        yield Line(job["started_at"], "running", text, path)
    yield from _steps_without_jobs(job, path)
    if job["finished_at"]:
        yield from _job_ending(job, name, path)


def _steps_without_jobs(run: Item, path: str) -> Iterator[Line]:
    """Waits, and steps that were skipped. The others have their jobs' lines."""
    for step in run["steps"] if run["started_at"] else ():
        if step["job_id"] is not None:
            continue
        name = f"step {step['name']} of run {run['id']}"
        if step["started_at"]:
            yield Line(step["started_at"], "waiting", f"{name}: {step['description']}", path)
        if step["finished_at"]:
            text = f"{name}: {step['reason']}" if step["reason"] else name
            yield Line(step["finished_at"], step["state"], text, path)


def _job_ending(job: Item, name: str, path: str) -> Iterator[Line]:
    verification, no_retry = job["verification"], ""
    if job["retry_blocked_reason"]:
        no_retry = f"; rule {job['rule']} starts no more jobs until the alert ends and fires again"
    ending = f"{name}: {job['error']}" if job["error"] else name
    if verification is None:
        yield Line(job["finished_at"], job["state"], ending + no_retry, path)
    elif verification == "pending":
        text = f"{ending}: waiting for the alert to resolve"
        yield Line(job["finished_at"], job["state"], text, path)
    else:
        yield Line(job["finished_at"], job["state"], ending, path)
        # Earlier releases did not record when the verification ended.
        verified_at = job["verified_at"] or job["finished_at"]
        yield Line(verified_at, verification, f"{name}: fix {verification}{no_retry}", path)
