"""A button acknowledges what its page showed: no more, and no less."""

import re
from html import unescape

from playwright.sync_api import expect

from tests.app.alerts.test_search import pods
from tests.app.pipeline.test_flapping import flap_at_once


def select_all(world, admin, match=""):
    """Load the list now. Returns a function that presses the button later."""
    page = admin.text(f"/alerts?match={match}")
    form = re.search(r'<form id="several".*?</form>', page, re.DOTALL)[0]
    hidden = {name: unescape(one) for name, one in re.findall(r'name="(\w+)" value="(.*?)"', form)}
    world.advance("5s")

    def press(**chosen):
        admin.post("/alerts/acknowledge", {**hidden, **(chosen or {"all": "on"})})
        return admin.text("/alerts")

    return press


def acknowledged(world):
    return sorted(one["name"] for one in world.items("/alerts") if one["acknowledged"])


def test_an_alert_that_got_worse_is_left_for_someone_to_see(world, hook, admin):
    ids = [hook.fire(name, severity="warning")["alert_id"] for name in ("Rose", "Same", "Fell")]
    press = select_all(world, admin)
    hook.fire("Rose", severity="critical")
    world.advance("6m")
    hook.fire("Same", severity="warning", summary="In other words")
    hook.fire("Fell", severity="info")

    assert "1 alert changed after the list was shown" in press()
    assert acknowledged(world) == ["Fell", "Same"]
    press(id=ids)
    assert acknowledged(world) == ["Fell", "Same"]


def test_an_alert_that_came_into_the_list_later_is_left(world, hook, admin, receiver):
    world.channel(receiver)
    for name in ("Shown", "Swept", "Unswept"):
        hook.fire(name, labels={"team": "db"})
    hook.fire("Moved", labels={"team": "web"})
    taken = hook.fire("Taken", labels={"team": "db"})["alert_id"]
    world.post(f"/alerts/{taken}/acknowledge")
    world.advance("6m")
    world.silence("1m", name="Swept")
    world.silence("2m", name="Unswept")
    press = select_all(world, admin, "team=db")

    hook.fire("Moved", labels={"team": "db"})
    world.post(f"/alerts/{taken}/unacknowledge")
    world.advance("1m")
    world.sweep("review")
    world.advance("1m")

    assert "4 alerts changed after the list was shown" in press()
    assert acknowledged(world) == ["Shown"]


def test_a_flap_that_was_shown_stands_for_the_next_unless_that_is_worse(world, hook, admin):
    names = ("Again", "Between", "Worse")
    for name in names:
        flap_at_once(hook, 2, name=name, severity="warning")
        hook.fire(name, severity="warning")
    press = select_all(world, admin)
    for name in names:
        hook.resolve(name)
    hook.fire("Again", severity="warning")
    hook.fire("Worse", severity="critical")

    assert "Acknowledged 2 of 2." in press()
    assert acknowledged(world) == ["Again", "Between"]


def test_matchers_acknowledge_an_alert_between_two_flaps(world, hook):
    flap_at_once(hook, 4)
    flap_at_once(hook, 2, name="DiskSlow")

    assert world.post("/alerts/acknowledge", {"match": "disk"}) == {"acknowledged": 1}
    hook.fire()
    assert acknowledged(world) == ["DiskFull"]


def test_an_alert_between_two_flaps_is_listed_and_can_be_acknowledged(world, hook, admin):
    last = flap_at_once(hook, 4)

    for path in ("/", "/alerts", "/alerts?match=name=DiskFull"):
        page = admin.text(path)
        assert "Flapping, and resolved for now" in page
        assert page.count(f'action="/alerts/{last}/acknowledge?') == 1
    assert "Flapping, and" not in admin.text("/alerts?match=name=Other")

    world.advance("10m")
    world.sweep("review")
    assert "Flapping, and" not in admin.text("/alerts")


def test_unticking_one_of_all_leaves_out_only_that_one(world, hook, page, site):
    hook.receipts(pods(120, "shop"))
    page.goto(f"{site}/alerts")

    page.get_by_label("Select alert 119").check()
    expect(page.get_by_text("1 selected.")).to_be_visible()
    page.get_by_label("Select all 120").check()
    page.get_by_label("Select alert 120").uncheck()
    expect(page.get_by_text("119 selected.")).to_be_visible()
    page.get_by_role("button", name="Acknowledge selected").click()

    expect(page.get_by_text("Acknowledged 119 of 119.")).to_be_visible()
    assert [one["id"] for one in world.items("/alerts") if not one["acknowledged"]] == [120]
