"""Running a job again obeys its rule or schedule as they are now."""

import pytest

from tests.support.actions import shell

pytestmark = pytest.mark.usefixtures("pager")

FIX = shell("true")


@pytest.fixture(params=["/rules/fix", "/schedules/fix"])
def starter(request, world, hook):
    """The path of a rule or a schedule whose job 1 has run."""
    if "rules" in request.param:
        world.job_rule(FIX)
        hook.fire()
    else:
        world.post("/schedules", {"name": "fix", "every": "1h", "action": FIX})
        world.post("/schedules/fix/run")
    world.run_jobs()
    return request.param


def test_a_rerun_needs_the_approval_that_is_required_now(world, starter):
    world.patch(starter, {"require_approval": True})

    assert world.post("/jobs/1/rerun")["state"] == "awaiting_approval"


def test_a_command_that_was_replaced_or_deleted_is_not_run_again(world, starter):
    world.post("/jobs/1/rerun")
    world.patch(starter, {"action": shell("echo", "new")})
    assert "now runs something else" in world.post("/jobs/1/rerun", expect=409)["message"]

    world.delete(starter)
    assert "was deleted" in world.post("/jobs/1/rerun", expect=409)["message"]
    assert world.job_states() == ["succeeded", "cancelled"]


@pytest.mark.parametrize("is_gated", [False, True])
@pytest.mark.parametrize("cause", ["inhibit", "silence"])
def test_a_rerun_waits_while_its_alert_is_inhibited_or_silenced(world, hook, cause, is_gated):
    node_down, disk_full = "event.name == 'NodeDown'", "event.name == 'DiskFull'"
    world.post("/inhibitions", {"name": "node", "while_firing": node_down, "inhibit": disk_full})
    world.job_rule(FIX, when=disk_full, require_approval=is_gated)
    hook.fire()
    world.post("/jobs/1/cancel")
    hook.fire("NodeDown") if cause == "inhibit" else world.silence(name="DiskFull")

    world.post("/jobs/1/rerun")
    world.run_jobs()

    if is_gated:
        assert cause in world.post("/approvals/2/approve", expect=409)["message"].lower()
    else:
        assert cause in world.job(2)["waiting_reason"]
    assert world.job(2)["started_at"] is None
