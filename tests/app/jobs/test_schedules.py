from datetime import UTC, datetime

import pytest

from app.base.cron import next_by_cron
from tests.support.actions import shell


def schedule(world, expect=201, **timing):
    return world.post("/schedules", {"name": "s", "action": shell("true"), **timing}, expect=expect)


def jobs_after(world, duration):
    world.advance(duration)
    world.sweep("schedules")
    return world.count("/jobs?schedule=s")


def test_an_interval_keeps_its_cadence_and_missed_runs_become_one(world):
    start = world.now
    schedule(world, every="1h")
    assert [jobs_after(world, wait) for wait in ("59m", "2m", "1m")] == [0, 1, 1]
    world.run_jobs()

    assert [jobs_after(world, wait) for wait in ("5h", "1m")] == [2, 2]
    due_at = datetime.fromisoformat(world.get("/schedules/s")["next_run_at"])
    assert (due_at - start).total_seconds() == 7 * 3600


def test_runs_do_not_pile_up_behind_an_unfinished_one(world):
    schedule(world, every="1m")

    assert [jobs_after(world, "1m") for _ in range(3)] == [1, 1, 1]


def test_only_a_change_of_timing_moves_the_next_run(world):
    due_at = schedule(world, every="1h")["next_run_at"]
    world.advance("30m")

    assert world.patch("/schedules/s", {"action": shell("false")})["next_run_at"] == due_at
    assert world.patch("/schedules/s", {"every": "5m"})["next_run_at"] == world.at("5m").isoformat()


def test_turning_it_off_cancels_what_waits(world):
    schedule(world, every="1m")
    jobs_after(world, "1m")

    world.patch("/schedules/s", {"enabled": False})

    assert (jobs_after(world, "1h"), world.job_states()) == (1, ["cancelled"])


def test_cron_is_read_in_its_time_zone(world):
    world.set_clock(datetime(2030, 7, 1, 12, tzinfo=UTC))

    created = schedule(world, cron="30 2 * * *", timezone="Europe/Paris")

    assert created["next_run_at"] == "2030-07-02T00:30:00+00:00"
    assert [jobs_after(world, wait) for wait in ("12h29m", "1m")] == [0, 1]


@pytest.mark.parametrize("day_before", [(2030, 3, 30), (2030, 10, 26)])
def test_a_time_of_day_comes_once_when_the_clocks_change(day_before):
    moment, days = datetime(*day_before, 12, tzinfo=UTC), []
    for _ in range(3):
        moment = next_by_cron("30 2 * * *", "Europe/Paris", moment)
        days.append((moment - datetime(*day_before, tzinfo=UTC)).days)

    assert days == [1, 2, 3]


@pytest.mark.parametrize(
    ("timing", "problem"),
    [
        ({}, "either every or cron"),
        ({"every": "1h", "cron": "* * * * *"}, "either every or cron"),
        ({"cron": "61 * * * *"}, "Bad minute"),
        ({"cron": "0 0 31 2 *"}, "five fields"),
        ({"cron": "* * * * *", "timezone": "../Mars"}, "Europe/Paris"),
    ],
)
def test_bad_timing_is_refused(world, timing, problem):
    assert problem in schedule(world, expect=422, **timing)["message"]
