import pytest

from tests.support.services import PagerDuty


def explained(world, event):
    channels = world.get(f"/events/{event['id']}/explain")["channels"]
    return {one["channel"]: (one["status"] is not None, one["reason"]) for one in channels}


def test_a_condition_narrows_what_a_channel_receives_and_explain_says_why(world, hook, receiver):
    world.channel(receiver, "db", when="event.labels.team == 'db'")
    world.channel(receiver, "not-dev", when="event.labels.env != 'dev'")
    world.channel(receiver, "broken", when="int(event.name) > 1")
    world.channel(receiver, "pager", min_severity="critical")
    world.channel(receiver, "ruled", when="false")
    world.rule(channels=["ruled"])

    assert explained(world, hook.fire(labels={"team": "web"})) == {
        "db": (False, "its condition is false: event.labels.team == 'db'"),
        "not-dev": (True, "it receives info and above, and its condition is true"),
        "broken": (True, explained(world, hook.fire("Other"))["broken"][1]),
        "pager": (False, "it receives only critical and above"),
        "ruled": (True, "rule route sends to it"),
    }
    assert explained(world, hook.resolve())["not-dev"] == (
        True,
        "it was chosen when the alert fired",
    )


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"when": "event.severty == 'x'"}, "Did you mean event.severity?"),
        ({"when": "true", "min_severity": None}, "has no effect"),
        ({"fallback": "ops"}, "Name another channel"),
        ({"fallback": "nowhere"}, "nowhere does not exist"),
        ({"group_by": ["team"]}, "write labels.team"),
    ],
)
def test_bad_routing_is_refused_with_the_remedy(world, ops, fields, problem):
    assert problem in world.patch("/channels/ops", fields, expect=422)["message"]


@pytest.fixture
def failing(world, receiver):
    """A channel named ops that answers 503, and its fallback."""
    world.channel(receiver, "spare", min_severity=None)
    world.channel(receiver, fallback="spare")
    receiver.answer = lambda received: 503 if received.path == "/ops" else 200


def keep_trying(world, seconds=3):
    for _ in range(2):
        world.deliver()
        world.sweep("fallback")
        world.advance(f"{seconds}s")
    world.deliver()


def test_a_fallback_takes_over_only_while_its_channel_fails(world, hook, receiver, failing):
    alert_id = hook.fire("During")["alert_id"]
    world.deliver()
    world.sweep("fallback")
    assert world.queued("spare") == []

    keep_trying(world)
    assert receiver.news() == [("fired", "During")]
    taken_over = world.items(f"/alerts/{alert_id}/timeline")[-1]
    assert (
        taken_over["reason"]
        == "ops is failing (HTTP 503), so its fallback takes over; delivered to spare"
    )
    assert explained(world, taken_over)["spare"][1].startswith("Sent here because channel ops")

    receiver.answer = lambda received: 200
    hook.fire("After")
    hook.resolve("During")
    keep_trying(world, 60)
    assert receiver.news("/spare") == [("fired", "During"), ("resolved", "During")]
    assert len(receiver.news("/ops")) == 3
    assert "is used by channel ops" in world.delete("/channels/spare", expect=409)["message"]


def test_a_fallback_receives_an_alert_that_ended_meanwhile(world, hook, receiver, failing):
    hook.fire("Brief")
    hook.resolve("Brief")
    keep_trying(world)
    keep_trying(world)

    assert receiver.news() == [("resolved", "Brief")]


def test_two_channels_that_fall_back_on_each_other_do_not_loop(world, hook, receiver, failing):
    world.patch("/channels/spare", {"fallback": "ops"})
    receiver.answer = lambda received: 503
    hook.fire()
    for _ in range(3):
        keep_trying(world, 60)

    assert (world.queued("ops"), world.queued("spare")) == (["fired"], ["fired"])


def test_a_permanent_error_falls_back_at_once(world, hook, receiver):
    world.channel(receiver, "spare", min_severity=None)
    service = PagerDuty(world, receiver)
    service.add_channel(fallback="spare")
    service.next_answers = [403]
    hook.fire()
    world.deliver()
    world.sweep("fallback")

    assert world.queued("spare") == ["fired"]
