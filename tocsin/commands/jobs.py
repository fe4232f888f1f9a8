import time

import click

from tocsin.remote.api import Failed
from tocsin.remote.session import (
    Noun,
    Session,
    add_action,
    add_list,
    add_show,
    id_argument,
    with_session,
)
from tocsin.remote.terminal import Item, print_json, reason, relative, safe, say

POLL_SECONDS = 0.3

jobs = Noun("jobs", help="Commands that a rule, a schedule or a person started.")
add_list(
    jobs,
    {
        "id": "id",
        "state": "state",
        "kind": "kind",
        "by": "started_by",
        "created": relative("created_at"),
        "key": "key",
        "note": lambda job: reason(job["error"] or job["waiting_reason"] or job["stop_reason"]),
    },
    {
        "state": "awaiting_approval queued running succeeded failed timed_out cancelled"
        " interrupted",
        "kind": "shell tofu-plan tofu-apply playbook http kubernetes runbook",
        "rule": str,
        "schedule": str,
        "workspace": str,
        "project": str,
        "alert_id": int,
    },
)
add_show(jobs)
add_action(jobs, "cancel", "Cancel a job, or ask a running one to stop.", "Job {id} is {state}.")
add_action(jobs, "rerun", "Run an ended job again.", "Job {id} is {state}.")
add_action(jobs, "release", "Free an interrupted job's key.", "Job {id} no longer holds its key.")

_follow = click.option("--follow", "-f", is_flag=True, help="Print its output until it ends.")


@jobs.command()
@click.argument("argv", nargs=-1)
@click.option("--action", help="As YAML, such as '{kind: tofu-plan, workspace: net}'.")
@click.option("--require-approval", is_flag=True, help="Wait for an approval before running.")
@_follow
@with_session
def start(
    session: Session,
    argv: tuple[str, ...],
    action: str | None,
    require_approval: bool,
    follow: bool,
) -> None:
    """Start a job: a command after --, or an --action."""
    from app.config_files.shapes import shape_of_entry, shape_of_items, variant_for
    from tocsin.commands.field_options import parse_field

    if bool(argv) == (action is not None):
        raise click.UsageError("Give a command after --, or else --action.")
    shape = shape_of_entry(variant_for(shape_of_items("schedules")), "action")
    spec = parse_field("action", action, shape) if action else {"kind": "shell", "argv": argv}
    job = session.api.post("/jobs", {"action": spec, "require_approval": require_approval})
    session.report(job, f"Job {job['id']} is {job['state']}.")
    if follow:
        _print_output(session, job["id"], follow=True)


@jobs.command()
@id_argument
@_follow
@with_session
def logs(session: Session, id: int, follow: bool) -> None:
    """Print a job's output. With --follow, exit with 1 unless it succeeds."""
    _print_output(session, id, follow=follow)


def _print_output(session: Session, id: int, *, follow: bool) -> None:
    offset = 0
    while True:
        output = session.api.get(f"/jobs/{id}/output", offset=offset)
        offset = output["next_offset"]
        if not session.as_json:
            say(safe(output["text"].replace("\r\n", "\n")), nl=False)
        elif output["text"] or output["finished"] or not follow:
            print_json(output, indent=None)
        if not follow:
            return
        if output["finished"]:
            break
        time.sleep(POLL_SECONDS)
    if (job := session.api.get(f"/jobs/{id}"))["state"] != "succeeded":
        raise Failed(f"Job {id} ended as {job['state']}: {job['error']}")
    if apply_id := job["apply_job_id"]:
        say(f"Job {id} only planned. Job {apply_id} applies the plan, once approved.", err=True)


def _what_will_run(approval: Item) -> str:
    warning = (approval["plan"] or {}).get("warning")
    return f"{warning} {approval['will_run']}" if warning else str(approval["will_run"])


def _expiry(approval: Item) -> str | None:
    return relative("expires_at")(approval) if approval["state"] == "pending" else None


approvals = Noun("approvals", help="Jobs that wait for a person to approve them.")
add_list(
    approvals,
    {
        "id": "id",
        "state": "state",
        "by": "started_by",
        "expires": _expiry,
        "decided by": "decided_by",
        "will run": _what_will_run,
    },
    {"state": "pending approved rejected expired withdrawn"},
)
add_show(approvals)
add_action(approvals, "approve", "Let the job start.", "Approved job {id}: {will_run}")
add_action(approvals, "reject", "Cancel the job.", "Rejected job {id}: {will_run}")


@approvals.command()
@id_argument
@with_session
def link(session: Session, id: int) -> None:
    """Print the link with which anyone can decide an approval."""
    answer = session.api.get(f"/approvals/{id}/link")
    session.report(answer, answer["url"])
