"""A silence from a message covers only that message's alerts, in Alertmanager's API too."""

import pytest

from app.access.roles import Actor
from app.alerts.episode_silences import silence_episodes
from tests.support.alertmanager_api import AlertmanagerApi


@pytest.fixture
def api(world):
    return AlertmanagerApi(world)


@pytest.fixture
def shown(world, hook, api):
    """Its two alerts share nothing but their source."""
    ids = [hook.fire(name, host=name)["alert_id"] for name in ("A", "B")]
    world.runtime.run(lambda work: silence_episodes(work, Actor("p1", "responder"), ids))
    [silence] = api.get("/silences")
    return silence


def test_its_matchers_do_not_claim_the_whole_source(api, hook, shown):
    hook.fire("C")

    assert [(one["name"], one["value"]) for one in shown["matchers"]] == [
        ("source", "prod"),
        ("tocsin_only", "the alerts of one message"),
    ]
    assert api.names(active="false") == ["A", "B"]


def test_it_can_be_extended_and_ended(world, api, hook, shown):
    assert api.save({**shown, "endsAt": world.at("3h").isoformat()}) == shown["id"]
    world.advance("2h")
    hook.fire("C")
    assert api.names(active="false") == ["A", "B"]

    api.call("DELETE", f"/silence/{shown['id']}")
    assert api.names(active="false") == []


def test_making_it_again_does_not_silence_the_whole_source(world, api, hook, shown):
    world.advance("2h")
    again = {**shown, "endsAt": world.at("1h").isoformat()}

    assert "remove the matcher tocsin_only" in api.save(again, expect=400)
    assert hook.fire("C")["outcome"] == "recorded"

    api.save({**again, "matchers": shown["matchers"][:-1]})
    assert hook.fire("D")["outcome"] == "silenced"
