import pytest

pytestmark = pytest.mark.usefixtures("ops")


def explain(world, event):
    explanation = world.get(f"/events/{event['id']}/explain")
    return explanation, {rule["rule"]: rule for rule in explanation["rules"]}


def answers(explained):
    return [(answer["name"], answer["passed"]) for answer in explained["guardrails"]]


def test_each_condition_shows_its_result_and_the_values_seen(world, hook):
    world.rule(when="event.name == 'DiskFull' && event.labels.env == 'prod' && int(event.host) > 1")

    _, rules = explain(world, hook.fire(host="db"))

    name, env, host = rules["route"]["conditions"]
    assert name == {
        "expression": "event.name == 'DiskFull'",
        "passed": True,
        "error": None,
        "values": {"event.name": "DiskFull"},
    }
    assert (env["passed"], env["values"]) == (False, {"event.labels.env": None})
    assert (host["passed"], bool(host["error"])) == (False, True)
    assert rules["route"]["reason"] == "false: event.labels.env == 'prod'"


def test_each_guardrail_gives_its_answer_in_order(world, hook):
    world.rule(cooldown="1m", daily_cap=1)
    hook.fire("First")
    world.advance("1m")

    explanation, rules = explain(world, hook.fire())

    assert answers(explanation) == [
        (name, True) for name in ("order", "silence", "inhibition", "dedup")
    ]
    assert answers(rules["route"]) == [("cooldown", True), ("daily_cap", False)]
    assert rules["route"]["reason"] == explanation["reason"]


def test_a_suppressed_event_still_shows_what_would_have_matched(world, hook):
    world.rule(when="event.name == 'DiskFull'")
    hook.fire()

    explanation, rules = explain(world, hook.fire())

    assert answers(explanation)[-1] == ("dedup", False)
    assert (rules["route"]["matched"], rules["route"]["outcome"]) == (True, None)
    assert "never reached the rules: duplicate of event" in rules["route"]["reason"]


def test_every_rule_says_why_it_did_not_act(world, hook):
    world.source("other")
    world.rule("a-off", enabled=False)
    world.rule("b-theirs", sources=["other"])
    world.rule("c-resolves", on="resolved")
    world.rule("d-stops", stop=True)
    world.rule("e-late")

    _, rules = explain(world, hook.fire())

    assert [rule["reason"] for rule in rules.values()] == [
        "it is turned off",
        "it takes events only from other",
        "it acts on resolved events",
        "sends to ops",
        "rule d-stops matched first, and stops later rules",
    ]


def test_editing_rules_never_rewrites_history(world, hook):
    world.rule("edited", "event.name == 'Other'")
    world.rule("deleted")
    event = hook.fire()
    before, _ = explain(world, event)

    world.patch("/rules/edited", {"when": "true"})
    world.delete("/rules/deleted")
    world.rule("added")
    world.restart()

    assert explain(world, event)[0] == before


def test_any_event_can_be_explained(world, hook):
    world.rule()
    hook.raw(b"nonsense")
    world.post(f"/alerts/{hook.fire()['alert_id']}/acknowledge")

    refused, _, acknowledged = world.items("/events")

    for event in (refused, acknowledged):
        assert explain(world, event)[1]["route"]["reason"].endswith(event["reason"])
