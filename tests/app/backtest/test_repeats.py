"""A backtest decides the repeats that left no event."""

import pytest

from tests.app.backtest.test_backtest import backtest
from tests.app.pipeline.test_repeats import Sender
from tests.support.actions import shell

pytestmark = pytest.mark.usefixtures("ops")


def fix(**more):
    return {"name": "fix", "when": "event.source == 'prod'", "action": shell("true"), **more}


def fire_for(world, sender, minutes):
    sender.send()
    for _ in range(minutes):
        world.run_jobs()
        world.set_clock(world.now.replace(second=sender.began.second))
        sender.repeat(1)
    world.advance("1h")


@pytest.fixture(autouse=True)
def on_the_minute(world):
    world.set_clock(world.at("1m").replace(second=0))


@pytest.mark.parametrize("kind", ["prometheus", "alertmanager"])
@pytest.mark.parametrize(("cooldown", "jobs"), [("1m", 5), ("12m", 2)])
def test_a_new_job_rule_shows_what_it_would_have_done(world, kind, cooldown, jobs):
    sender = Sender(world, kind)
    sender.send()
    sender.repeat(22)
    world.post(f"/alerts/{world.items('/alerts')[0]['id']}/close")
    world.advance("1h")

    report = backtest(world, {"rules": [fix(cooldown=cooldown)]})

    assert report["reproduced"] == report["events"] == (2 if kind == "prometheus" else 24)
    assert report["jobs"]["gained"] == jobs


def test_real_jobs_are_counted_once_and_a_longer_cooldown_loses_some(world):
    world.post("/rules", fix(cooldown="1m"))
    fire_for(world, Sender(world, "prometheus"), 16)

    report = backtest(world, {"rules": [fix(cooldown="1d")]})

    assert report["reproduced"] == report["events"]
    assert (
        (report["jobs"]["before"], report["jobs"]["after"]) == (world.count("/jobs"), 1) == (4, 1)
    )


def test_an_alert_from_long_before_the_period_is_repeated_within_it(world):
    sender = Sender(world, "prometheus")
    sender.send()
    for _ in range(18):
        world.advance("4h")
        sender.send()
    world.advance("1h")

    report = backtest(world, {"rules": [fix(cooldown="1m")]}, since="12h")

    assert (report["events"], report["jobs"]["gained"]) == (0, 3)


def test_a_watchdog_that_was_armed_long_ago_still_raises_its_alarm(world):
    sender = Sender(world, "prometheus", ["Watchdog"])
    for _ in range(6):
        world.advance("12h")
        sender.send()
    world.advance("5m")
    world.sweep("expiry")

    report = backtest(world, {}, since="1h")

    assert report["reproduced"] == report["events"] == report["pages"]["before"] == 1
