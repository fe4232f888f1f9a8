"""While Tocsin was down, an alert may have resolved. It waits to hear before it acts or judges."""

import pytest

from tests.support.actions import shell
from tests.support.bodies import alert
from tests.support.runbooks import WEB, define, last_run, say, states

pytestmark = pytest.mark.usefixtures("pager")

FIX = shell("true")


class Prometheus:
    def __init__(self, world):
        self._world, self._started = world, world.now
        self._hook = world.source(kind="prometheus")

    def send(self, ends="4m"):
        one = alert(starts=self._started, ends=self._world.at(ends), **WEB)
        self._hook.receipts([one])

    def resolve(self):
        self.send(ends="-1s")


@pytest.fixture
def prometheus(world):
    return Prometheus(world)


def settle(world):
    for _ in range(3):
        for sweep in ("expiry", "jobs", "outcomes"):
            world.sweep(sweep)
        world.run_jobs()


def alarms(world):
    return [one["name"] for one in world.items("/alerts?source=job")]


@pytest.mark.parametrize("outage", ["1m", "1h"])
@pytest.mark.parametrize("is_approved", [False, True])
@pytest.mark.parametrize(("then", "state"), [("send", "succeeded"), ("resolve", "cancelled")])
def test_a_job_waits_for_the_next_resend(world, prometheus, outage, is_approved, then, state):
    approval = {"require_approval": True, "approval_ttl": "1d"} if is_approved else {}
    world.job_rule(FIX, **approval)
    prometheus.send()
    if is_approved:
        world.post("/approvals/1/approve")
    world.advance(outage, listening=False)

    settle(world)
    assert "may be over" in world.job(1)["waiting_reason"]

    getattr(prometheus, then)()
    settle(world)
    assert world.job_states() == [state]


def test_a_job_is_cancelled_if_its_alert_is_never_sent_again(world):
    hook = world.source(resolve_after="5m")
    world.job_rule(FIX)
    hook.fire()
    world.advance("1h", listening=False)
    settle(world)
    assert world.job_states() == ["queued"]

    world.advance("6m")
    settle(world)

    assert world.job_states() == ["cancelled"]


def test_an_earlier_steps_approval_does_not_vouch_for_a_later_step(world, prometheus):
    pause = {"name": "pause", "kind": "wait", "for": "1m"}
    define(world, [say("first", require_approval=True), pause, say("second")])
    prometheus.send()
    settle(world)
    world.post(f"/approvals/{world.pending_approval()['id']}/approve")
    settle(world)

    world.advance("10m", listening=False)
    settle(world)

    assert states(world) == ["succeeded", "succeeded", "queued"]


def test_an_approval_after_the_outage_lets_a_whole_run_go(world, prometheus):
    define(world, [say("first"), say("second")], require_approval=True)
    prometheus.send()
    world.advance("10m", listening=False)

    world.post("/approvals/1/approve")
    settle(world)

    assert last_run(world)["state"] == "succeeded"


@pytest.mark.parametrize(("then", "raised"), [("resolve", []), ("send", ["FixDidNotWork"])])
def test_a_fix_is_verified_only_once_its_sender_has_had_time(world, prometheus, then, raised):
    world.job_rule(FIX, verify_within="1m")
    prometheus.send()
    settle(world)
    world.advance("2m", listening=False)
    settle(world)
    assert alarms(world) == []

    world.advance("1m")
    getattr(prometheus, then)()
    world.advance("2m")
    settle(world)

    assert alarms(world) == raised


@pytest.mark.parametrize(
    ("then", "ending"),
    [("resolve", ["succeeded", "skipped"]), ("send", ["timed_out", "succeeded"])],
)
def test_a_wait_times_out_only_once_its_sender_has_had_time(world, prometheus, then, ending):
    check = {"name": "check", "kind": "wait", "until": "resolved", "timeout": "1m"}
    define(world, [say("fix"), {**check, "on_failure": [say("reboot")]}])
    prometheus.send()
    settle(world)
    world.advance("2m", listening=False)
    settle(world)
    assert states(world) == ["succeeded", "waiting", "pending"]

    world.advance("1m")
    getattr(prometheus, then)()
    world.advance("2m")
    settle(world)

    assert states(world)[1:] == ending
