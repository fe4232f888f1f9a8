"""The `always` steps of a run that an edit stops."""

import pytest

from app.jobs.worker import run_next_job
from tests.support.runbooks import WEB, define, last_run, say, states

DRAIN, FIX, UNDRAIN = say("drain"), say("fix"), say("undrain", always=True)
WAIT = {"name": "settle", "kind": "wait", "for": "1m"}


def set_steps(*steps):
    return lambda world: world.patch("/runbooks/restart", {"steps": steps})


EDITS = {
    "its rule was turned off": lambda world: world.patch("/rules/mend", {"enabled": False}),
    "its rule was deleted": lambda world: world.delete("/rules/mend"),
    "its rule no longer matches": lambda world: world.patch("/rules/mend", {"when": "false"}),
    "its runbook was changed": set_steps(DRAIN, say("fix", "better"), UNDRAIN),
}


def start(world, hook, *steps):
    """Runs the first step. The second is then queued."""
    define(world, steps)
    hook.fire(labels=WEB)
    for _ in range(2):
        run_next_job(world.runtime)


def settle(world):
    for _ in range(3):
        world.sweep("jobs")
        world.run_jobs()


def failures(world):
    return [one["summary"] for one in world.items("/alerts?name=JobFailed")]


@pytest.mark.parametrize("reason", EDITS)
@pytest.mark.parametrize("second", [FIX, WAIT])
def test_an_edit_stops_the_work_but_not_the_tidying_up(world, hook, reason, second):
    start(world, hook, DRAIN, second, UNDRAIN)
    EDITS[reason](world)
    settle(world)

    assert states(world) == ["succeeded", "cancelled", "succeeded"]
    assert last_run(world)["state"] == "cancelled" and reason in last_run(world)["error"]
    assert failures(world) == []


@pytest.mark.parametrize("reason", EDITS)
def test_an_always_step_that_is_already_queued_runs(world, hook, reason):
    start(world, hook, DRAIN, UNDRAIN)
    EDITS[reason](world)
    settle(world)

    assert states(world) == ["succeeded", "succeeded"]


@pytest.mark.parametrize("between", [[], [FIX]])
@pytest.mark.parametrize("instead", [[], [say("undrain", "other", always=True)]])
def test_an_always_step_that_was_itself_edited_does_not_run_and_someone_is_told(
    world, hook, between, instead
):
    start(world, hook, DRAIN, *between, UNDRAIN)
    set_steps(DRAIN, *between, *instead)(world)
    settle(world)

    assert last_run(world)["steps"][-1]["started_at"] is None
    [summary] = failures(world)
    assert "step undrain did not run" in summary


def test_undoing_the_edit_does_not_resume_the_work(world, hook):
    start(world, hook, say("look"), DRAIN, FIX, {**WAIT, "always": True}, say("more"))
    run_next_job(world.runtime)
    world.patch("/rules/mend", {"enabled": False})
    settle(world)
    world.patch("/rules/mend", {"enabled": True})
    world.advance("1m")
    settle(world)

    assert states(world) == ["succeeded", "succeeded", "cancelled", "succeeded", "skipped"]


def test_a_cancel_stops_the_tidying_up_too(world, hook):
    start(world, hook, DRAIN, FIX, UNDRAIN)
    world.post("/runs/1/cancel")
    settle(world)

    assert states(world) == ["succeeded", "cancelled", "skipped"]
    assert failures(world) == []


@pytest.mark.parametrize("second", [FIX, WAIT])
def test_after_an_edit_the_alerts_next_repeat_starts_a_new_run(world, hook, second):
    start(world, hook, DRAIN, second)
    set_steps(DRAIN, say("fix", "better"))(world)
    settle(world)

    world.advance("11m")
    hook.fire(labels=WEB)
    settle(world)

    assert [run["state"] for run in world.items("/runs")] == ["cancelled", "succeeded"]


@pytest.mark.parametrize("path", ["/runs/1/cancel", "/approvals/3/reject"])
def test_after_a_person_has_stopped_a_run_no_repeat_starts_another(world, hook, path):
    start(world, hook, DRAIN, say("fix", require_approval=True))
    world.post(path)
    settle(world)

    world.advance("11m")

    assert "starts no more jobs" in hook.fire(labels=WEB)["decisions"][0]["reason"]


def test_a_run_that_only_tidied_up_is_no_success(world, hook):
    start(world, hook, WAIT, FIX, UNDRAIN)
    hook.resolve(labels=WEB)
    settle(world)

    assert states(world) == ["skipped", "skipped", "succeeded"]
    assert last_run(world)["state"] == "cancelled"
