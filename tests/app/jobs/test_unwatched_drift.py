"""A drift alert that no run could resolve any more is closed, with the reason."""

import json

import pytest

from tests.support.actions import playbook, shell, tofu

pytestmark = pytest.mark.usefixtures("ops")

# It has the keys of both a plan's result and a check's.
DRIFT = {
    "has_changes": True,
    "counts": {"add": 1},
    "resources": [],
    "hosts": {"web": {"changed": 1}},
    "reached_every_host": True,
}


@pytest.fixture(autouse=True)
def _found_drift(world, tmp_path):
    world.post("/workspaces", {"name": "net", "path": str(tmp_path)})
    world.post("/projects", {"name": "infra", "path": str(tmp_path)})
    world.post("/schedules", {"name": "nightly", "every": "1d", "action": playbook(check=True)})
    world.start_job(tofu("plan"))
    world.start_job(playbook(check=True))
    world.post("/schedules/nightly/run")
    world.sql(
        "UPDATE jobs SET state = 'succeeded', finished_at = tocsin_now(), is_unreported = true,"
        " result = %(result)s",
        result=json.dumps(DRIFT),
    )


def drifted(world):
    world.sweep("outcomes")
    return [alert["host"] for alert in world.items("/alerts?state=firing")]


def test_it_ends_with_what_watched_it(world):
    assert drifted(world) == ["net", "infra/site.yml", "nightly/site.yml"]

    world.delete("/workspaces/net")
    assert drifted(world) == ["infra/site.yml", "nightly/site.yml"]
    world.delete("/schedules/nightly")
    assert drifted(world) == ["infra/site.yml"]
    world.delete("/projects/infra")
    assert drifted(world) == []
    assert {alert["ending"] for alert in world.items("/alerts")} == {"closed"}
    assert "Its workspace net was deleted" in world.items("/events")[3]["reason"]


def test_it_ends_when_its_schedule_runs_something_else(world):
    assert "nightly/site.yml" in drifted(world)
    world.patch("/schedules/nightly", {"every": "2d"})
    assert "nightly/site.yml" in drifted(world)

    world.patch("/schedules/nightly", {"action": shell("true")})
    assert "nightly/site.yml" not in drifted(world)


def test_a_plan_that_outlives_its_workspace_raises_nothing(world):
    world.delete("/workspaces/net")

    world.sweep("outcomes")
    assert world.items("/alerts?host=net") == []
