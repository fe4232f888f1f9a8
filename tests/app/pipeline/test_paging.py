import pytest
from sqlalchemy.event import listen

from app.alerts.unreached import move_on
from app.domain.messages.people import Unreached
from tests.support.paging import STEPS, set_up_paging
from tests.support.rotas import WEEKLY


@pytest.fixture(autouse=True)
def _people(world, receiver):
    set_up_paging(world, receiver)


@pytest.fixture
def news(world):
    """What was queued for people since the last call, once that much time has passed."""
    seen = []

    def after(duration="0s"):
        world.advance(duration)
        world.sweep("review")
        world.sweep("escalation")
        rows = [row for row in world.items("/deliveries") if row["recipient"]][len(seen) :]
        seen.extend(rows)
        words = (f"{row['kind']} {row['recipient']} {row['channel']}" for row in rows)
        return [one.removeprefix("fired ") for one in words]

    return after


def escalate(world, **fields):
    world.post(
        "/escalations", {"name": "db", "when": "event.name == 'Db'", "steps": STEPS, **fields}
    )


def fail(world, person, channel):
    [row] = world.sql(
        "SELECT id, alert_id, event_id, recipient, channel, address FROM deliveries"
        " WHERE recipient = %(person)s AND channel = %(channel)s ORDER BY id DESC LIMIT 1",
        person=person,
        channel=channel,
    )
    world.runtime.run(lambda work: move_on(work, [Unreached(*row, "HTTP 500")]))


def alarms(world):
    return world.items("/alerts?state=firing&name=NoOneReached")


def test_contacts_and_steps_go_in_order_and_all_get_the_resolve(world, hook, news):
    escalate(world)
    assert hook.fire("Db")["reason"] == (
        "escalation db, step 1: pages p1 (on call for db, layer 1); queued for push for p1"
    )
    assert news() == ["p1 push"]
    assert news("4m59s") == []
    assert news("1s") == ["p1 text"]
    assert news("5m") == ["p2 push"]
    hook.resolve("Db")
    assert news("1h") == ["resolved p1 push", "resolved p1 text", "resolved p2 push"]


def test_who_is_on_call_is_read_when_the_step_fires(world, hook, news):
    escalate(world, steps=[{"after": "0s", "rotas": ["db"]}, {"after": "10m", "rotas": ["db"]}])
    hook.fire("Db")
    world.post("/rotas/db/overrides", {"person": "p3", "for": "1h"})
    assert news("10m") == ["p1 push", "p1 text", "p3 push"]


def test_it_repeats_as_often_as_it_says(world, receiver, hook, news):
    world.channel(receiver, "room", min_severity=None)
    steps = [{"after": "0s", "people": ["p1"]}, {"after": "20m", "channels": ["room"]}]
    escalate(world, steps=steps, repeat=1)
    hook.fire("Db")
    assert news("20m") == ["p1 push", "p1 text"]
    assert news("19m") == []
    assert news("1m") == ["p1 push"]
    assert news("20m") == ["p1 text"]
    assert news("5h") == []
    assert world.queued("room") == ["fired", "reminder"]


def test_a_failure_starts_the_next_contact_and_then_the_next_step(world, hook, news):
    escalate(world, steps=[*STEPS, {"after": "30m", "people": ["p3"]}])
    hook.fire("Db")
    fail(world, "p1", "push")
    assert news() == ["p1 push", "p1 text"]
    fail(world, "p1", "push")
    assert news() == []
    fail(world, "p1", "text")
    assert news() == ["p2 push"]
    assert news("19m") == ["p2 text"]
    assert news("1m") == ["p3 push"]
    assert alarms(world) == []


def test_one_failed_contact_does_not_skip_a_person_who_was_reached(world, hook, news):
    escalate(world)
    hook.fire("Db")
    news("5m")
    fail(world, "p1", "text")
    assert news("4m") == []


def test_a_gap_or_a_channel_that_is_off_costs_no_time(world, hook, news):
    world.patch("/rotas/db", {"layers": [{**WEEKLY, "starts": "2028-01-03T09:00"}]})
    world.patch("/channels/push", {"enabled": False})
    escalate(world)
    reason = hook.fire("Db")["reason"]
    assert "no one is on call for db; step 1 reached no one, so step 2 starts now" in reason
    assert news() == ["p2 push", "p2 text"]


def test_reaching_no_one_is_one_alarm_and_no_tight_loop(world, receiver, hook, news):
    world.channel(receiver, "room", min_severity=None)
    for name in ("p1", "p2"):
        world.patch(f"/people/{name}", {"contacts": []})
    escalate(world, when="true", repeat=100)
    ids = [hook.fire("Db", host=host)["alert_id"] for host in "ab"]
    news()
    news()
    [alarm] = alarms(world)
    assert f"alert {ids[0]} (Db) and 1 more" in alarm["summary"]
    assert world.queued("room") == ["fired"]
    events = world.count("/events")
    news("9m")
    assert world.count("/events") == events

    for alert_id in ids:
        world.post(f"/alerts/{alert_id}/acknowledge")
    news()
    assert alarms(world) == []


def test_an_acknowledgement_stops_it_and_taking_it_back_starts_it_again(world, hook, news):
    escalate(world)
    alert_id = hook.fire("Db")["alert_id"]
    news()
    world.post(f"/alerts/{alert_id}/acknowledge")
    fail(world, "p1", "push")
    assert set(news("1h")) <= {"acknowledged p1 push"}
    world.post(f"/alerts/{alert_id}/unacknowledge")
    assert news() == ["p1 push"]
    world.post(f"/alerts/{alert_id}/acknowledge")
    news()
    assert news("24h") == ["p1 push"]


@pytest.mark.parametrize("paged_for", ["1m", "1h"])
def test_the_end_of_a_silence_starts_from_the_first_step(world, hook, news, paged_for):
    escalate(world)
    hook.fire("Db")
    news(paged_for)
    news("5m" if paged_for == "1h" else "0s")
    world.post("/silences", {"matchers": [{"field": "name", "value": "Db"}], "for": "1h"})
    assert news("30m") == []
    assert news("30m") == ["p1 push"]
    assert news("5m") == ["p1 text"]


def test_an_inhibited_alert_pages_once_its_cause_ends(world, hook, news):
    inhibition = {"while_firing": "event.name == 'Node'", "inhibit": "event.name == 'Db'"}
    world.post("/inhibitions", {"name": "node", **inhibition})
    escalate(world)
    hook.fire("Node")
    hook.fire("Db")
    assert news("1h") == []
    hook.resolve("Node")
    assert news() == ["p1 push"]


def test_only_a_new_height_of_severity_starts_it_again(world, hook, news):
    escalate(world)
    hook.fire("Db", severity="warning")
    news("1m")
    hook.fire("Db", severity="critical")
    assert news() == ["p1 push"]
    news("6m")
    hook.fire("Db", severity="warning")
    hook.fire("Db", severity="critical")
    assert news("4m") == ["p2 push"]


def test_it_runs_on_across_flaps_and_holds_the_resolve(world, hook, news):
    escalate(world)
    said = []
    for _ in range(7):
        hook.fire("Db")
        said += news("1m")
        hook.resolve("Db")
        said += news("1m")
    assert said == [*["p1 push", "resolved p1 push"] * 2, "p1 push", "p1 text", "p2 push"]
    assert news("10m") == ["resolved p1 push", "resolved p1 text", "resolved p2 push"]


def test_an_escalation_that_is_added_or_edited_applies_to_an_open_alert(world, hook, news):
    hook.fire("Db")
    assert news("1h") == []
    escalate(world)
    assert news() == ["p1 push"]
    world.patch("/escalations/db", {"steps": [{"after": "0s", "people": ["p3"]}, *STEPS]})
    assert news("1m") == ["p3 push"]
    world.delete("/escalations/db")
    assert news("1h") == []


def test_a_rule_pages_and_pages_again_after_an_unacknowledge(world, hook, news):
    action = {"kind": "notify", "rotas": ["db"], "people": ["p1"]}
    world.post("/rules", {"name": "db", "when": "true", "action": action, "daily_cap": 1})
    alert_id = hook.fire("Db")["alert_id"]
    assert news("5m") == ["p1 push", "p1 text"]
    assert world.items("/deliveries")[0]["note"] == (
        "You are on call for db, layer 1, and named directly (rule db)."
    )
    world.post(f"/alerts/{alert_id}/acknowledge")
    news()
    world.post(f"/alerts/{alert_id}/unacknowledge")
    assert news() == ["p1 push"]


def test_a_channel_step_at_0s_is_sent_with_the_alert(world, receiver, hook):
    world.channel(receiver, "room", min_severity=None)
    escalate(world, steps=[{"after": "0s", "channels": ["room"]}])
    assert hook.fire("Db")["outcome"] == "notified"
    assert world.queued("room") == ["fired"]


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"steps": [{"after": "0s"}]}, "Give channels, people or rotas"),
        ({"steps": [{"after": "0s", "rotas": ["web"]}]}, "web does not exist"),
        ({"remind_every": "1h", "repeat": 1}, "Give steps to repeat"),
    ],
)
def test_a_step_that_cannot_work_is_refused(world, fields, problem):
    assert problem in str(world.post("/escalations", {"name": "db", **fields}, expect=422))


def test_a_repeat_from_the_sender_does_not_put_off_a_later_contact(world, news):
    hook = world.source("script", dedup_window="1m")
    world.post(
        "/rules", {"name": "db", "when": "true", "action": {"kind": "notify", "people": ["p1"]}}
    )
    hook.fire()
    news("3m")
    hook.fire()
    assert news("2m") == ["p1 push", "p1 text"]


def test_the_alarm_lasts_across_flaps_and_ends_with_a_silence(world, hook, news):
    world.patch("/people/p2", {"contacts": []})
    escalate(world, steps=[{"after": "0s", "people": ["p2"]}])
    for _ in range(3):
        hook.fire("Db")
        hook.resolve("Db")
        news("1m")
    hook.fire("Db")
    news()
    assert len(alarms(world)) == 1
    world.silence(name="Db")
    news()
    assert alarms(world) == []


def test_a_storm_takes_no_statement_for_each_alert(world, hook, news):
    escalate(world)
    news()
    statements = []

    def count_for(hosts):
        statements.clear()
        hook.receipts([{"name": "Db", "host": host} for host in hosts])
        for _ in range(3):
            world.advance("5m")
            world.sweep("escalation")
        return len(statements)

    count_for(["first"])
    listen(
        world.runtime.database.engine, "before_cursor_execute", lambda *one: statements.append(one)
    )
    # A sweep also renews its lease, more often on a slow machine.
    assert count_for([f"db-{number}" for number in range(200)]) < 2 * count_for(["one"])
    assert world.count("/deliveries") == 202 * 4


def test_a_flap_that_ends_before_its_page_leaves_still_wakes_the_person(
    world, receiver, hook, news
):
    escalate(world, steps=STEPS[:1])
    for _ in range(4):
        hook.fire("Db")
        hook.resolve("Db")
        news("10s")
        world.deliver()
    assert receiver.news("/push") == [("fired", "Db")]
    news("10m")
    world.advance("10s")
    world.deliver()
    assert receiver.news("/push") == [("fired", "Db"), ("resolved", "Db")]
