import re
from html import unescape
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.visitor import Visitor


def latest(world):
    return f"/alerts/{world.get('/alerts?limit=1')['items'][0]['id']}"


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", html)).split())


def summary(visitor, path):
    return re.search(r'aria-label="Summary">(.*?)</section>', visitor.text(path), re.S)[1]


@pytest.mark.parametrize("every", ["1s", "10m"])
def test_120_repeats_hide_neither_the_delivery_nor_the_acknowledgement(
    world, hook, ops, admin, every
):
    hook.fire("Disk")
    world.deliver()
    world.post(f"{latest(world)}/acknowledge", {"note": "Mine."})
    for _ in range(120):
        world.advance(every)
        hook.fire("Disk")

    page = admin.text(latest(world))

    timeline = words(re.search(r'<ol class="timeline">(.*?)</ol>', page, re.S)[1])
    assert "fired message to ops" in timeline
    assert re.search(r"acknowledged by \S+ Mine\.", timeline)
    assert "120 in all" in timeline or "118 more like it" in timeline
    assert "Earlier" not in page


def test_a_silenced_alert_shows_its_silence_and_can_end_it(world, hook, admin):
    hook.fire("Disk")
    matchers = [{"field": "name", "value": "Disk"}]
    silence = world.post("/silences", {"matchers": matchers, "for": "3h", "comment": "New <disk>"})

    shown = summary(admin, latest(world))

    assert f"Silenced by {silence['created_by']}" in words(shown)
    assert "ends in 3h" in words(shown)
    assert "New &lt;disk&gt;" in shown
    admin.post(re.search(r'action="(/silences/\d+/end)"', shown)[1])
    assert "Silenced" not in summary(admin, latest(world))


def test_a_recovered_check_says_what_is_true_now(world, receiver, admin):
    world.post(
        "/checks", {"name": "shop", "kind": "http", "targets": [receiver.url], "threshold": 1}
    )
    receiver.answer = lambda received: 500
    world.sweep("checks")
    path = latest(world)
    assert "Was:" not in summary(admin, path)
    receiver.answer = lambda received: 200
    world.advance("2m")
    world.sweep("checks")

    assert re.search(r"is up: .* Was: \S+ is down: HTTP 500", words(summary(admin, path)))


def test_a_recovered_heartbeat_says_what_is_true_now(world, admin):
    ping = world.post("/heartbeats", {"name": "backup", "period": "1h"})["ping_path"]
    world.send("POST", f"{ping}/fail", b"", {})
    world.send("POST", ping, b"", {})

    assert "backup pinged again. Was: backup " in words(summary(admin, latest(world)))


def test_a_resolve_that_repeats_the_firing_text_shows_it_as_past(world, hook, admin):
    hook.fire("Disk", summary="The disk is full.")
    hook.resolve("Disk", summary="The disk is full.")

    shown = words(summary(admin, latest(world)))

    assert shown.count("The disk is full.") == shown.count("Was: The disk is full.") == 1


def test_an_acknowledgement_can_be_taken_back_by_a_responder_only(world, hook, admin):
    hook.fire("Disk")
    path = latest(world)
    assert "Un-acknowledge" not in admin.text(path)
    admin.post(f"{path}/acknowledge")
    assert f'action="{path}/unacknowledge"' in admin.text(path)

    viewer = Visitor(world).signed_in_as("viewer")
    assert viewer.post(f"{path}/unacknowledge").status_code == 403
    admin.post(f"{path}/unacknowledge")
    assert not world.get(path)["acknowledged"]


def test_the_page_shows_its_subject_labels_flapping_and_earlier_notes(world, hook, admin):
    pod = {"labels": {"namespace": "shop", "pod": "cart-1"}}
    for number in range(2):
        hook.fire("Crash", **pod)
        admin.post(f"{latest(world)}/notes", {"text": f"<b>Try {number}</b>"})
        hook.resolve("Crash", **pod)
        world.advance("2m")
    hook.fire("Crash", **pod)

    page = admin.text(latest(world))

    assert "shop/cart-1" in re.search(r"<h1>(.*?)</h1>", page, re.S)[1]
    assert "This condition is flapping" in page
    assert "Fired 2 times before, with 2 notes" in page
    assert "&lt;b&gt;Try 0&lt;/b&gt;" in page
    links = [unescape(link) for link in re.findall(r'href="(/alerts\?match=[^"]+)"', page)]
    [chip] = [link for link in links if "namespace" in parse_qs(urlsplit(link).query)["match"][0]]
    assert "Crash" in admin.text(chip)


def test_notes_are_shown_after_the_events_are_deleted(world, hook):
    hook.fire("Disk")
    path = latest(world)
    world.post(f"{path}/notes", {"text": "Rotated the logs."})
    hook.resolve("Disk")
    world.advance("31d")
    world.sweep("retention")

    assert "Rotated the logs." in Visitor(world).signed_in_as("viewer").text(path)


def test_a_note_survives_a_refresh_and_close_says_what_it_does_first(world, hook, page, site):
    hook.fire("Disk")
    path = latest(world)
    page.goto(site + path)

    page.get_by_label("Add a note").fill("Half a thought")
    page.locator("h1").click()
    page.mouse.move(0, 0)
    world.post(f"{path}/notes", {"text": "From someone else"})
    page.clock.fast_forward(6000)
    page.get_by_text("From someone else").wait_for()
    page.get_by_role("button", name="Add note").click()
    page.locator(".timeline").get_by_text("Half a thought").wait_for()

    assert page.get_by_role("button", name="Close").count() == 0
    page.get_by_text("Close this alert by hand").click()
    assert page.get_by_text("Closing sends a resolve").is_visible()
    assert world.get(path)["state"] == "firing"
    page.get_by_role("button", name="Close and send a resolve").click()
    page.get_by_text("Closed Disk").wait_for()
    assert world.get(path)["ending"] == "closed"
