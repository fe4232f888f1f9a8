"""Paging on real processes and a real clock. Nothing here depends on how fast they are."""

from random import Random
from urllib.parse import urlsplit

from tests.support.waiting import eventually

ROTA = {"name": "db", "layers": [{"people": ["p1"], "starts": "2020-01-01T09:00", "shift": "7d"}]}


def set_up(instance, receiver, steps):
    for name in ("push", "text"):
        instance.channel(receiver, name, min_severity=None)
    contacts = {
        "p1": [("push", "0s"), ("text", "3s")],
        "p2": [("push", "0s")],
        "p3": [("push", "0s")],
    }
    for name, own in contacts.items():
        listed = [{"channel": channel, "to": name, "after": after} for channel, after in own]
        instance.post("/people", {"name": name, "contacts": listed})
    instance.post("/rotas", ROTA)
    when = "event.severity == 'critical' && event.source == 'prod'"
    instance.post("/escalations", {"name": "db", "when": when, "steps": steps})
    return instance.source()


def pages(receiver):
    fired = [one for one in receiver.accepted if one.body["event"] == "fired"]
    return [(one.body["recipient"]["person"], one.path.lstrip("/")) for one in fired]


def test_a_critical_goes_from_contact_to_person_until_the_link_stops_it(new_instance, receiver):
    instance = new_instance().start()
    steps = [
        {"after": "0s", "rotas": ["db"]},
        {"after": "6s", "people": ["p2"]},
        {"after": "1h", "people": ["p3"]},
    ]
    alert_id = set_up(instance, receiver, steps).fire(severity="critical")["alert_id"]
    eventually(lambda: len(pages(receiver)) == 3, 90)
    assert sorted(pages(receiver)) == [("p1", "push"), ("p1", "text"), ("p2", "push")]
    paging = instance.get(f"/alerts/{alert_id}/pages")
    in_order = [(one["recipient"], one["channel"]) for one in paging["pages"]]
    assert in_order == [("p1", "push"), ("p1", "text"), ("p2", "push")]
    assert [one["people"] for one in paging["next"]] == [["p3"]]

    [to_p2] = [one for one in receiver.accepted if one.body["recipient"]["person"] == "p2"]
    link = urlsplit(to_p2.body["alert"]["acknowledgeUrl"]).path
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert instance.send("POST", link, b"action=acknowledge", form)[0] == 200
    assert instance.get(f"/alerts/{alert_id}")["acknowledged_by"] == "p2"

    # The last step is now overdue. Another alert shows that the sweep has seen that.
    other_id = instance.source("other").fire(severity="critical")["alert_id"]
    edit = {"when": "true", "steps": [*steps[:2], {"after": "7s", "people": ["p3"]}]}
    instance.patch("/escalations/db", edit)
    eventually(lambda: ("p3", "push") in pages(receiver), 90)
    assert [one["alert_id"] for one in instance.items("/pages?person=p3")] == [other_id]
    assert len(instance.get(f"/alerts/{alert_id}/pages")["pages"]) == 3


def test_kill_9_loses_no_step_and_repeats_none(new_instance, receiver):
    """The alerts start at different times, so that each kill finds some at every stage."""
    instance = new_instance().start()
    steps = [{"after": "0s", "rotas": ["db"]}, {"after": "4s", "people": ["p2"]}]
    # Only the failure of p2's contact can start this one.
    hook = set_up(instance, receiver, [*steps, {"after": "1d", "people": ["p3"]}])
    receiver.answer = lambda received: 400 if received.body["recipient"]["person"] == "p2" else 200
    chance, ids = Random(1), []

    def fire_one_more():
        ids.append(hook.fire(f"Alert{len(ids)}", severity="critical")["alert_id"])

    def fire_until(person):
        before = instance.count(f"/pages?person={person}")
        wanted = before + chance.randint(1, 3)
        eventually(
            lambda: fire_one_more() or instance.count(f"/pages?person={person}") >= wanted, 90
        )

    for person in ("p2", "p3"):
        fire_until(person)
        instance.kill_everything()
        instance.start()

    def delivered_to(person):
        rows = instance.items(f"/pages?person={person}")
        return sorted(
            (one["alert_id"], one["channel"]) for one in rows if one["state"] == "delivered"
        )

    eventually(lambda: delivered_to("p3") == [(one, "push") for one in ids], 120)
    both = [(one, channel) for one in ids for channel in ("push", "text")]
    eventually(lambda: delivered_to("p1") == both, 120)
    assert sorted(one["alert_id"] for one in instance.items("/pages?person=p2")) == ids
