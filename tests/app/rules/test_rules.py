import pytest

pytestmark = pytest.mark.usefixtures("ops")


def deciders(event):
    return [decision["rule"] for decision in event["decisions"]]


def test_a_rule_sends_to_its_channel_and_the_resolve_follows(world, hook):
    world.rule(when="event.labels.team == 'db'")

    assert hook.fire("Other")["outcome"] == "recorded"
    assert hook.fire(labels={"team": "db"}, severity="none")["reason"] == "queued for ops"
    hook.resolve()

    assert world.queued() == ["fired", "resolved"]


def test_one_change_makes_one_delivery_however_many_rules_chose_it(world, hook, pager):
    world.rule("a", channels=["ops", "pager"])
    world.rule("b", channels=["ops", "ops"])

    assert deciders(hook.fire(severity="critical")) == ["a", "b"]
    assert world.queued("ops") == world.queued("pager") == ["fired"]


def test_rules_act_in_priority_order_until_one_stops(world, hook):
    world.rule("last", priority=300)
    world.rule("stopper", "event.name == 'Stop'", priority=200, stop=True)
    world.rule("shadow-stopper", priority=150, stop=True, mode="shadow")
    world.rule("first")

    assert deciders(hook.fire("Stop")) == ["first", "shadow-stopper", "stopper"]
    assert deciders(hook.fire("Go")) == ["first", "shadow-stopper", "last"]


def test_a_rule_sees_only_its_sources_and_its_status(world, hook):
    other = world.source("other")
    world.rule("theirs", "event.name == 'DiskFull'", sources=["other"])
    world.rule("recovered", on="resolved")
    world.rule("off", enabled=False)

    assert (deciders(hook.fire()), deciders(other.fire())) == ([], ["theirs"])
    assert deciders(hook.resolve()) == ["recovered"]
    assert deciders(hook.resolve("NeverFired")) == []
    assert world.queued() == ["fired", "resolved"]


def test_a_silence_holds_rules_on_a_resolve_but_not_the_resolve(world, hook, pager):
    world.rule(on="resolved")
    hook.fire(severity="critical")
    world.silence(name="DiskFull")

    assert hook.resolve()["reason"] == "resolved under a silence; queued for pager"


def test_rules_see_what_is_stored(world, hook):
    world.rule(when="event.labels.password == '[redacted]' && event.labels.peer_netgroup == 'away'")

    assert hook.fire(labels={"password": "hunter2"})["outcome"] == "notified"


def test_when_an_expression_errors_the_message_goes(world, hook):
    world.rule(when="int(event.labels.count) > 3", stop=True)
    world.rule("second")

    event = hook.fire(labels={"count": "many"})

    assert (event["outcome"], deciders(event)) == ("notified", ["route", "second"])
    assert (event["decisions"][0]["matched"], bool(event["decisions"][0]["error"])) == (False, True)


def test_a_shadow_rule_decides_and_causes_nothing(world, hook, pager):
    world.rule(mode="shadow", daily_cap=1)

    first, second = hook.fire("A"), hook.fire("B")
    world.advance("25h")
    world.sweep("review")

    assert first["decisions"][0]["reason"] == "shadow: would send to ops"
    assert second["decisions"][0]["outcome"] == "capped"
    assert [event["outcome"] for event in world.items("/events")] == ["recorded"] * 2
    assert world.count("/deliveries") == 0


def test_going_live_starts_with_a_full_budget(world, hook):
    world.rule(mode="shadow", daily_cap=1)
    hook.fire("A")

    world.patch("/rules/route", {"mode": "live"})

    assert hook.fire("B")["outcome"] == "notified"


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"when": "event.severty == 'x'"}, "when: line 1, column 6: an event has no field severty"),
        ({"when": "true || " * 600 + "true"}, "when: Longer than"),
        ({"channels": ["opss"]}, "Did you mean ops?"),
        ({"channels": []}, "action.channels"),
        ({"sources": ["nowhere"]}, "Create it first"),
        ({"daily_cap": 0}, "daily_cap"),
        ({"on": True}, "on: Not a valid string"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_rule_that_could_never_work_is_refused(world, fields, problem):
    assert problem in world.rule(**fields, expect=422)["message"]


def test_what_a_rule_names_cannot_be_deleted(world, hook):
    world.rule(sources=["prod"])

    for path in ("/channels/ops", "/sources/prod"):
        assert "route" in world.delete(path, expect=409)["message"]


def test_a_stored_rule_that_stops_compiling_is_reported_and_left_out(world, hook):
    world.rule("broken", "event.host == ''")
    world.rule("sound")
    world.sql(
        "UPDATE config_items SET spec = replace(spec::text, 'event.host', 'event.gone')::json"
    )
    world.restart()

    event = hook.fire()

    assert deciders(event) == ["sound"]
    assert "no field gone" in world.get("/rules/broken")["error"]
    assert "Rule broken no longer compiles" in world.get("/status")["warnings"][0]
    assert "does not compile" in world.get(f"/events/{event['id']}/explain")["rules"][0]["reason"]
    assert world.patch("/rules/broken", {"when": "true"})["error"] is None


def test_dead_ends_are_pointed_out(world, receiver):
    world.channel(receiver, "all")

    def warning(name, *args, **fields):
        [only] = world.rule(name, *args, **fields)["warnings"]
        return only

    assert "already receives every alert" in warning("a", channels=["all"])
    assert "event.labels.severity" in warning("b", "event.severity == 'page'")
    assert "Change its `on`" in warning("c", "event.status == 'resolved'")
    assert len(world.get("/status")["warnings"]) == 3
