import pytest

from tests.support.actions import shell
from tests.support.bodies import alert

pytestmark = pytest.mark.usefixtures("ops")


def inhibit(world, cause="NodeDown", target="event.name != 'NodeDown'", name="node", **more):
    sides = {"while_firing": f"event.name == '{cause}'", "inhibit": target, "equal": ["host"]}
    return world.post("/inhibitions", {"name": name, **sides, **more})


def announced(world, receiver):
    world.sweep("review")
    world.deliver()
    return sorted(title for kind, title in receiver.news() if kind == "fired")


def test_an_inhibited_alert_neither_notifies_nor_remediates_until_it_is_free(world, hook, receiver):
    inhibit(world)
    world.job_rule(shell("true"), when="event.name == 'NginxDown'")
    cause = hook.fire("NodeDown", host="a")
    held = hook.fire("NginxDown", host="a")
    assert held["reason"] == f"inhibited: alert {cause['alert_id']} is firing (inhibition node)"
    assert world.get(f"/alerts/{held['alert_id']}")["inhibited_by"] == cause["alert_id"]
    assert hook.fire("DiskFull", host="b")["outcome"] == "notified"
    hook.fire("Brief", host="a")
    hook.resolve("Brief", host="a")
    assert (announced(world, receiver), world.job_states()) == (["DiskFull", "NodeDown"], [])

    hook.resolve("NodeDown", host="a")
    assert announced(world, receiver) == ["DiskFull", "NginxDown", "NodeDown"]
    assert world.job_states() == ["queued"]
    assert world.get(f"/alerts/{held['alert_id']}")["inhibited_by"] is None


def test_it_stays_held_until_the_last_inhibitor_ends(world, hook, receiver):
    inhibit(world, equal=[])
    first = hook.fire("NodeDown", host="a")
    hook.fire("NodeDown", host="b")
    hook.fire("Held")

    world.post(f"/alerts/{first['alert_id']}/close")
    assert "Held" not in announced(world, receiver)
    hook.resolve("NodeDown", host="b")
    assert "Held" in announced(world, receiver)


def test_a_cause_listed_after_its_effect_still_holds_it(world, hook):
    inhibit(world)
    body = [{"name": name, "host": "a"} for name in ("NginxDown", "NodeDown")]

    assert hook.outcomes(body) == ["inhibited", "notified"]


def test_an_alert_never_inhibits_itself_and_two_never_hide_each_other(world, hook, receiver):
    inhibit(world, target="true", equal=[])
    assert hook.fire("NodeDown", host="a")["outcome"] == "notified"
    assert hook.fire("NodeDown", host="b")["outcome"] == "inhibited"

    world.advance("6m")
    assert hook.fire("NodeDown", host="a")["outcome"] == "notified"


def test_a_ring_of_inhibitions_still_notifies_someone(world, hook, receiver):
    for cause, target in ("AB", "BC", "CA"):
        inhibit(world, cause, f"event.name == '{target}'", name=cause, equal=[])
    silence = world.silence(source="prod")
    for name in "ABC":
        hook.fire(name)

    world.delete(f"/silences/{silence['id']}")
    assert announced(world, receiver) != []


def test_a_missing_label_does_not_match_and_explain_says_so(world, hook):
    inhibit(world, target="event.labels.tier != 'core'")
    hook.fire("NodeDown")
    hook.fire("NodeDown", host="a")

    def why_not(**fields):
        event = hook.fire(**fields)
        assert event["outcome"] == "notified"
        return world.get(f"/events/{event['id']}/explain")["inhibitions"][0]["reason"]

    assert why_not(host="a") == "the event has no label or annotation tier"
    assert why_not(labels={"tier": "edge"}) == "the event has no host"
    assert why_not(host="b", labels={"tier": "edge"}).startswith(
        "no other alert with the same host"
    )


def test_it_applies_to_a_cause_that_already_fires_and_ends_with_its_removal(world, hook, receiver):
    hook.fire("NodeDown", host="a")
    inhibit(world)
    held = hook.fire("Held", host="a")
    explanation = world.get(f"/events/{held['id']}/explain")
    assert explanation["guardrails"][-1]["name"] == "inhibition"
    assert explanation["inhibitions"][0]["held"]

    world.delete("/inhibitions/node")
    assert "Held" in announced(world, receiver)


def test_a_cause_that_stops_matching_lets_go(world, hook, receiver):
    inhibit(world, while_firing="event.severity == 'critical'")
    hook.fire("NodeDown", host="a", severity="critical")
    hook.fire("Held", host="a")

    world.advance("6m")
    hook.fire("NodeDown", host="a", severity="warning")
    assert "Held" in announced(world, receiver)


def test_prometheuss_resends_add_no_rows(world, receiver):
    inhibit(world)
    prometheus = world.source("prom", "prometheus")
    for _ in range(3):
        body = [alert(name, ends=world.at("4m"), host="a") for name in ("NodeDown", "Held")]
        assert prometheus.outcomes(body)[1] == "inhibited"
        world.advance("1m")

    assert world.count("/events") == 2
    prometheus.outcomes([alert("NodeDown", ends=world.at("-3m1s"), host="a")])
    assert "Held" in announced(world, receiver)


def test_a_silence_outranks_it_and_the_alert_outlives_both(world, hook, receiver):
    inhibit(world)
    hook.fire("NodeDown", host="a")
    world.silence(name="Held")
    assert hook.fire("Held", host="a")["outcome"] == "silenced"

    world.advance("1h")
    assert "Held" not in announced(world, receiver)
    hook.resolve("NodeDown", host="a")
    assert "Held" in announced(world, receiver)


@pytest.mark.parametrize(("option", "outcome"), [(False, "notified"), (True, "inhibited")])
def test_a_value_that_both_alerts_lack_is_equal_only_on_request(world, hook, option, outcome):
    inhibit(world, equal=["labels.zone"], equal_if_missing=option)
    hook.fire("NodeDown")

    assert hook.fire("NoZone")["outcome"] == outcome
    assert hook.fire("InZone", labels={"zone": "a"})["outcome"] == "notified"


def test_as_in_alertmanager_alerts_on_both_sides_do_not_inhibit_each_other(world, hook, receiver):
    sides = {"while_firing": "event.severity != 'info'", "inhibit": "event.severity != 'critical'"}
    world.post("/inhibitions", {"name": "worse", **sides, "overlap": "alertmanager"})
    hook.fire("A", severity="warning")
    hook.fire("B", severity="warning")
    hook.fire("C", severity="info")
    assert announced(world, receiver) == ["A", "B"]

    hook.fire("D", severity="critical")
    assert hook.fire("E", severity="warning")["outcome"] == "inhibited"


def test_a_cycle_with_one_ordinary_inhibition_still_sends_an_alert(world, hook, receiver):
    inhibit(world, "A", "event.name == 'B'", "imported", equal=[], overlap="alertmanager")
    inhibit(world, "B", "event.name == 'A'", "ordinary", equal=[])
    for name in "ABAB":
        hook.fire(name)
        world.advance("1m")
        announced(world, receiver)

    assert announced(world, receiver) == ["A"]
