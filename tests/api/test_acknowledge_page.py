"""The link in a message to a person."""

import re
from urllib.parse import urlsplit

import pytest

from app.base.redaction import Redactor

STEPS = [{"after": "0s", "people": ["p1"]}, {"after": "10m", "people": ["p2"]}]


@pytest.fixture(autouse=True)
def _people(world, receiver):
    world.channel(receiver, "push", min_severity=None)
    for name in ("p1", "p2"):
        world.post("/people", {"name": name, "contacts": [{"channel": "push", "to": name}]})
    world.post("/escalations", {"name": "db", "when": "true", "steps": STEPS})


def send(world, after="0s"):
    world.advance(after)
    for sweep in ("escalation", "review"):
        world.sweep(sweep)
    world.advance("1s")
    world.deliver()


def links_in(messages):
    found = [re.search(rb"http://[^\"]+/hook/ack/\w+", one.raw) for one in messages]
    return [one[0].decode() for one in found if one]


def page(world, receiver):
    send(world)
    return links_in(receiver.accepted)[-1]


def press(world, link, action="acknowledge"):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    return world.send("POST", urlsplit(link).path, f"action={action}".encode(), headers)


def firing(world, field):
    return [alert[field] for alert in world.items("/alerts?state=firing")]


def audited(world, action):
    return [entry["actor"] for entry in world.items(f"/audit?action={action}")]


def test_it_acknowledges_as_the_person_and_stops_the_escalation(world, hook, receiver):
    hook.fire(summary="<script>alert(1)</script>")
    link = page(world, receiver)

    status, html = press(world, link)

    assert status == 200
    assert "Acknowledged by p1" in html
    assert "&lt;script&gt;" in html
    assert firing(world, "acknowledged_by") == ["p1"]
    assert "acknowledged by p1" in world.items("/events")[-1]["reason"]
    send(world, after="11m")
    assert links_in(receiver.accepted) == [link]


def test_get_and_head_do_nothing_and_give_nothing_away(world, hook, receiver):
    hook.fire()
    path = urlsplit(page(world, receiver)).path
    before = world.dump()

    for method in ("HEAD", "GET"):
        answer = world.app.test_client().open(f"{path}?action=acknowledge", method=method)
        assert answer.status_code == 200

    assert world.dump() == before
    assert answer.headers["Referrer-Policy"] == "no-referrer"
    assert answer.headers["Cache-Control"] == "no-store"
    assert "<title>Alert · Tocsin</title>" in answer.text
    assert '<form method="post">' in answer.text


def test_it_acts_once(world, hook, receiver):
    alert_id = hook.fire()["alert_id"]
    link = page(world, receiver)
    press(world, link)

    assert "Already acknowledged by p1" in press(world, link)[1]
    world.post(f"/alerts/{alert_id}/unacknowledge", {})
    assert "has been used" in press(world, link)[1]

    assert firing(world, "acknowledged") == [False]
    assert audited(world, "alert.acknowledge") == ["p1"]


def test_a_storm_has_one_short_link_that_leaves_out_later_alerts(world, hook, receiver):
    hook.receipts([{"name": "DiskFull", "host": f"db-{number}"} for number in range(300)])
    link = page(world, receiver)
    hook.fire(host="later")

    html = press(world, link)[1]

    assert len(urlsplit(link).path) < 45
    assert "You acknowledged 300 alerts" in html
    assert "And 280 more" in html
    assert firing(world, "acknowledged") == [True] * 300 + [False]


def test_a_retry_that_has_grown_does_not_widen_the_first_link(world, hook, receiver):
    receiver.answer = lambda received: 503
    hook.fire(host="first")
    send(world)
    receiver.answer = lambda received: 200
    hook.fire(host="second")
    send(world, after="5s")

    press(world, links_in(receiver.attempts)[0])

    assert firing(world, "acknowledged") == [True, False]


@pytest.mark.parametrize("action", ["acknowledge", "silence"])
def test_a_later_episode_is_not_covered(world, hook, receiver, action):
    hook.fire()
    link = page(world, receiver)
    hook.resolve()
    world.advance("5m")
    hook.fire()

    assert "<h1>Resolved</h1>" in press(world, link, action)[1]
    assert firing(world, "acknowledged") == firing(world, "silenced") == [False]


def test_a_silence_holds_the_escalation_for_an_hour(world, hook, receiver):
    hook.fire()
    link = page(world, receiver)

    assert "You silenced 1 alert for an hour" in press(world, link, "silence")[1]
    assert "This changed nothing" in press(world, link, "silence")[1]

    assert audited(world, "alert.silence.create") == ["p1"]
    assert firing(world, "silenced") == [True]
    send(world, after="59m")
    assert hook.fire()["outcome"] == "silenced"
    assert links_in(receiver.accepted) == [link]
    send(world, after="2m")
    send(world, after="10m")
    assert "p2" in [one.body["recipient"]["person"] for one in receiver.accepted]


def test_a_silence_covers_no_new_alert_and_no_later_episode(world, hook, receiver):
    hook.fire()
    press(world, page(world, receiver), "silence")

    assert hook.fire(host="db-2")["outcome"] == "notified"
    hook.resolve()
    world.advance("5m")
    assert hook.fire()["outcome"] == "notified"
    assert firing(world, "silenced") == [False, False]


@pytest.mark.parametrize(
    ("action", "field"), [("acknowledge", "acknowledged"), ("silence", "silenced")]
)
@pytest.mark.parametrize("is_between_flaps", [False, True])
def test_a_flapping_is_one_alert(world, hook, receiver, action, field, is_between_flaps):
    def flap():
        hook.resolve()
        world.advance("1m")
        hook.fire()

    hook.fire()
    before_flapping = page(world, receiver)
    flap()
    flap()
    send(world, after="9m")
    link = links_in(receiver.accepted)[-1]
    flap()
    if is_between_flaps:
        hook.resolve()

    assert "This changed nothing" in press(world, before_flapping, action)[1]
    assert f"You {field} 1 alert" in press(world, link, action)[1]
    flap()
    assert firing(world, field) == [True]


def test_it_expires_after_24_hours(world, hook, receiver):
    hook.fire()
    link = page(world, receiver)
    world.advance("23h59m")
    assert world.visit(link)[0] == 200
    world.advance("1m")

    status, html = press(world, link)

    assert (status, "expired" in html, "DiskFull" in html) == (410, True, False)
    assert audited(world, "alert.acknowledge") == []


def test_it_ends_with_its_person_even_if_the_name_returns(world, hook, receiver):
    hook.fire()
    link = page(world, receiver)
    world.delete("/escalations/db")
    world.delete("/people/p1")
    assert press(world, link)[0] == 404
    world.post("/people", {"name": "p1"})

    assert press(world, link)[0] == 404
    assert firing(world, "acknowledged") == [False]


def test_a_changed_link_or_an_unknown_action_does_nothing(world, hook, receiver):
    hook.fire()
    link = page(world, receiver)

    for wrong in (link[:-1], link[:-1] + ("b" if link[-1] == "a" else "a"), link + "%C3%A9"):
        assert press(world, wrong)[0] == 404
    assert press(world, link, "close")[0] == 400
    assert firing(world, "acknowledged") == [False]


def test_it_works_from_an_address_that_may_not_post_alerts(world, hook, receiver):
    hook.fire()
    link = page(world, receiver)
    world.restart(hook_allow="192.0.2.0/24")

    assert "You acknowledged" in press(world, link)[1]


def test_the_token_is_nowhere_but_in_the_message(world, hook, receiver, ops, capfd):
    hook.fire()
    link = page(world, receiver)
    html = press(world, link)[1]
    hook.fire("Pasted", summary=f"see {link}")
    send(world)

    token = link.rpartition("/")[2]
    shared = [one.raw.decode() for one in receiver.accepted if one.path == "/ops"]
    metrics = world.send("GET", "/metrics", b"", {})[1]
    assert shared
    for text in (world.dump(), html, metrics, *shared, *capfd.readouterr(), Redactor().text(link)):
        assert token not in text


def test_a_message_without_alerts_is_not_called_resolved(world, hook, receiver):
    hook.fire()
    link = page(world, receiver)
    world.sql("UPDATE pages SET alert_ids = '{}'")

    assert "<h1>Nothing to acknowledge</h1>" in press(world, link)[1]
