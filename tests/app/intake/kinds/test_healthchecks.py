import json

import pytest

from tests.support.bodies import sample

DOWN, UP = sample("healthchecks/down.json"), sample("healthchecks/up.json")


@pytest.fixture
def hook(world, ops):
    return world.source(kind="healthchecks")


def test_each_state_change_notifies_and_its_retries_do_not(hook):
    outcomes = [hook.send(body)["outcome"] for body in (DOWN, DOWN, UP, UP, DOWN)]

    assert outcomes == ["notified", "duplicate", "notified", "duplicate", "notified"]


def test_a_change_to_down_past_the_window_is_a_new_episode(world, hook):
    # Pausing a check that is down loses its resolve.
    first = hook.send(DOWN)
    world.advance("6m")

    second = hook.send(DOWN)

    assert (second["outcome"], second["alert_id"] == first["alert_id"]) == ("notified", False)


def test_the_shapes_share_a_key_that_survives_a_new_name(world, hook):
    code = json.loads(DOWN)["code"]
    hook.send(DOWN)

    hook.send({"Status": "UP", "check": {"uuid": code, "name": "", "status": "down"}})

    assert world.count("/alerts?state=firing") == 0


def test_the_ping_credential_is_never_stored(world, hook):
    for name in ("down", "json-placeholder", "json-status-disagrees"):
        hook.send(sample(f"healthchecks/{name}.json"))

    assert "00000000-0000-4000" not in world.dump()


def test_a_name_that_breaks_the_json_is_pointed_to_the_safe_placeholder(hook):
    assert "$NAME_JSON" in hook.raw(sample("healthchecks/unescaped-name.txt"))[1]["message"]


def test_a_check_named_watchdog_pages_like_any_other(hook):
    assert hook.send({"name": "Watchdog", "status": "down"})["outcome"] == "notified"
