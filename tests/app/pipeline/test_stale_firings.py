"""A firing that looks like an echo of the last resolve, and turns out not to be one."""

import pytest

from app.backtest.rule_tests import read_cases, run_cases
from tests.app.backtest.test_backtest import backtest
from tests.support.bodies import alert, group

pytestmark = pytest.mark.usefixtures("ops")


class Flap:
    """An alert that has fired, resolved, and come again with its first start."""

    def __init__(self, world):
        self.world, self.hook = world, world.source("am", "alertmanager")
        self.began, self.ended = world.at("-1h"), world.at("-10s")
        self.fire()
        self.resolve()
        world.advance("30s")
        self.stale = self.fire(severity="critical")

    def fire(self, starts=None, **labels):
        return self._post(alert(starts=starts or self.began, **labels))

    def resolve(self, ends=None):
        return self._post(alert(status="resolved", starts=self.began, ends=ends or self.ended))

    def firing_after(self, duration):
        self.world.advance(duration)
        self.world.sweep("review")
        return self.world.items("/alerts?state=firing")

    def _post(self, body):
        return self.hook.send(group({**body, "fingerprint": "disk"}))


@pytest.fixture
def flap(world, ops):
    return Flap(world)


def test_it_reopens_the_alert_when_the_two_minutes_end(world, flap):
    assert flap.stale["outcome"] == "stale"
    assert flap.firing_after("89s") == []
    world.restart()

    [reopened] = flap.firing_after("1s")

    assert reopened["severity"] == "critical"
    explained = world.get(f"/events/{reopened['id']}/explain")
    assert explained["reason"].startswith(f"no resolve followed stale event {flap.stale['id']}; ")
    assert all(gate["passed"] for gate in explained["guardrails"])
    assert world.queued() == ["fired", "resolved", "fired"]


def test_it_is_decided_only_once(world, flap):
    [reopened] = flap.firing_after("2m")
    world.post(f"/alerts/{reopened['id']}/close")

    assert flap.firing_after("1m") == []


@pytest.mark.parametrize("is_silenced", [False, True])
def test_a_resolve_that_follows_settles_it(world, flap, is_silenced):
    if is_silenced:
        world.silence("10s", name="DiskFull")
    flap.resolve()

    assert flap.firing_after("5m") == []


def test_the_resolve_of_an_earlier_episode_does_not_settle_it(world, flap):
    flap.resolve(ends=world.at("-2h"))

    assert len(flap.firing_after("2m")) == 1


def test_a_newer_firing_takes_its_place(world, flap):
    newer = flap.fire(starts=world.now)
    world.post(f"/alerts/{newer['id']}/close")

    assert flap.firing_after("5m") == []


def test_a_silence_still_holds_it(world, flap):
    world.silence("10m", name="DiskFull")

    assert [one["silenced"] for one in flap.firing_after("2m")] == [True]
    assert world.queued() == ["fired", "resolved"]


def test_it_outlasts_a_long_stop_of_the_sweeps(world, flap):
    world.advance("3h")
    world.sweep("retention")

    assert len(flap.firing_after("0")) == 1


@pytest.mark.parametrize("delay", ["92s", "10m"])
def test_a_backtest_reopens_it_too(world, flap, delay):
    flap.firing_after(delay)
    world.advance("1m")

    report = backtest(world, {})

    assert report["pages"]["after"] == 2
    if delay == "92s":
        assert report["reproduced"] == report["events"] == 4


def test_a_rule_test_reopens_it_too(world):
    world.source("am", "alertmanager")
    firing = {"name": "DiskFull", "began": "0"}
    timeline = [
        {"event": firing},
        {"at": "5m", "event": {**firing, "status": "resolved", "ended": "5m"}},
        {"at": "6m", "event": firing, "expect": {"outcome": "stale", "messages": []}},
        {"at": "7m", "expect": {"messages": ["ops"]}},
    ]
    cases = read_cases([{"name": "flap", "timeline": timeline}])

    [result] = run_cases(world.runtime.current_config(), cases)

    assert result.mismatches == []


def test_a_backtest_knows_an_alert_that_was_reopened_before_its_period(world, flap):
    flap.firing_after("92s")
    world.advance("3d")
    flap.resolve(ends=world.now)

    report = backtest(world, {}, "1h")

    assert report["reproduced"] == report["events"] == 1
