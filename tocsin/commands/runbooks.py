import time

import click

from tocsin.commands.jobs import POLL_SECONDS
from tocsin.commands.named import NamedNoun
from tocsin.remote.api import Failed
from tocsin.remote.session import Noun, Session, add_action, add_list, id_argument, with_session
from tocsin.remote.terminal import (
    Columns,
    Item,
    print_json,
    print_table,
    reason,
    relative,
    safe,
    say,
)

_STEP_COLUMNS: Columns = {
    "step": "name",
    "state": "state",
    "job": "job_id",
    "runs": "description",
    "note": lambda step: reason(step["reason"]),
}

runbooks = NamedNoun(
    "runbooks",
    "Steps to run for an alert, with values from it.",
    {
        "params": lambda runbook: ", ".join(runbook["params"]),
        "steps": lambda runbook: ", ".join(step["name"] for step in runbook["steps"]),
        "rules": lambda runbook: ", ".join(runbook["rules"]),
    },
).with_add_and_remove()

runs = Noun("runs", help="Runs of runbooks.")
add_list(
    runs,
    {
        "id": "id",
        "state": "state",
        "what": "description",
        "by": "started_by",
        "created": relative("created_at"),
        "note": lambda run: reason(run["error"] or run["waiting_reason"] or run["stop_reason"]),
    },
    {
        "runbook": str,
        "state": "awaiting_approval queued running succeeded failed cancelled",
        "rule": str,
        "alert_id": int,
    },
)
add_action(runs, "cancel", "Stop its current step, and skip the others.", "Run {id} is {state}.")

_follow = click.option(
    "--follow", "-f", is_flag=True, help="Wait for its end. Exit with 1 unless it succeeds."
)


@runbooks.command("run")
@runbooks.name_argument
@click.option("--alert", "alert_id", type=int, required=True, help="The alert's id.")
@click.option("--skip-rule", is_flag=True, help="Ignore the rule's guardrails. Needs execute.")
@_follow
@with_session
def start(session: Session, name: str, alert_id: int, skip_rule: bool, follow: bool) -> None:
    """Run it for an alert, through a rule that matches."""
    body = {"alert_id": alert_id, "skip_rule": skip_rule}
    run = session.api.post(f"{runbooks.path_of(name)}/run", body)
    if follow:
        _follow_run(session, run["id"])
    else:
        session.report(run, f"Run {run['id']} is {run['state']}.")


@runs.command()
@id_argument
@_follow
@with_session
def show(session: Session, id: int, follow: bool) -> None:
    """Show a run and its steps. `tocsin jobs logs JOB` prints a step's output."""
    if follow:
        _follow_run(session, id)
    else:
        _print_run(session, session.api.get(f"/runs/{id}"))


def _follow_run(session: Session, id: int) -> None:
    last_said = None
    while (run := session.api.get(f"/runs/{id}"))["finished_at"] is None:
        if (progress := _progress_of(run)) != last_said:
            say(safe(progress), err=True)
            last_said = progress
        time.sleep(POLL_SECONDS)
    _print_run(session, run)
    if run["state"] != "succeeded":
        raise Failed(f"Run {id} ended as {run['state']}: {run['error']}")


def _progress_of(run: Item) -> str:
    step = next((one for one in run["steps"] if one["finished_at"] is None), None)
    if run["started_at"] is None or step is None:
        what, state, why = f"Run {run['id']}", run["state"], run["waiting_reason"]
    else:
        what, state, why = f"Step {step['name']}", step["state"], step["reason"]
    return f"{what} is {state}: {why}." if why else f"{what} is {state}."


def _print_run(session: Session, run: Item) -> None:
    if session.as_json:
        print_json(run)
        return
    why = run["error"] or run["waiting_reason"]
    state = f"{run['state']} ({why})" if why else run["state"]
    say(safe(f"Run {run['id']} of {run['description']}, on alert {run['alert_id']}: {state}"))
    print_table(run["steps"], _STEP_COLUMNS)
