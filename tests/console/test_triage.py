import re
from datetime import timedelta
from html import unescape

from app.access.roles import SYSTEM
from app.reports.activity import read_activity


def sections(visitor, url="/alerts"):
    """The names in each card of the page."""
    cards = visitor.text(url).split('<section class="card">')[1:]
    return [re.findall(r'class="name" href="/alerts/\d+">(.*?)<', card) for card in cards]


def test_alerts_are_sorted_by_what_they_ask_of_a_person(world, hook, admin):
    sides = {"while_firing": "event.name == 'Worst'", "inhibit": "event.name == 'Effect'"}
    world.post("/inhibitions", {"name": "cause", **sides})
    hook.fire("Worst", severity="critical")
    for name in ("Plain", "Taken", "Muted", "Effect", "Over"):
        hook.fire(name, severity="warning")
    hook.fire("Slight", severity="info")
    hook.resolve("Over")
    world.post(f"/alerts/{world.items('/alerts')[2]['id']}/acknowledge")
    world.silence("1h", name="Muted")

    assert sections(admin) == [["Worst", "Plain", "Slight"], ["Effect", "Muted", "Taken"], ["Over"]]
    assert "<title>(3) " in admin.text("/jobs")
    assert sections(admin, "/alerts?text=mUt") == [[], ["Muted"], []]
    world.advance("61m")
    assert "Muted" in sections(admin)[0]


def test_a_silence_holds_alerts_that_come_after_it_and_only_while_it_is_in_force(
    world, hook, admin
):
    later = {
        "matchers": [{"field": "name", "value": "Later"}],
        "starts_at": world.at("1h").isoformat(),
    }
    world.post("/silences", {**later, "for": "1h"})
    now = world.silence("4h", name="Now")
    for name in ("Now", "Later"):
        hook.fire(name)

    assert sections(admin)[:2] == [["Later"], ["Now"]]
    world.advance("90m")
    world.delete(f"/silences/{now['id']}")
    assert sections(admin)[:2] == [["Now"], ["Later"]]


def test_a_monitors_alert_shows_its_value_against_the_threshold(world, hook, ops, admin):
    world.patch("/monitors/outbox-backed-up", {"threshold": 10, "duration": "0"})
    hook.fire()

    assert world.evaluate("outbox-backed-up", after="97s")
    assert "<strong>97</strong> against 10" in admin.text("/alerts")


def test_following_more_reaches_each_alert_once(hook, admin):
    severities = ("critical", "warning", "info")
    hook.receipts([{"name": f"A{n}", "severity": severities[n % 3]} for n in range(170)])

    seen, url = [], "/alerts?show=attention"
    while url:
        seen += sections(admin, url)[0]
        more = re.search(r'class="more"><a href="(.*?)"', admin.text(url))
        url = more and unescape(more[1])
    assert sorted(seen) == sorted(f"A{n}" for n in range(170))


def test_the_chart_counts_each_event_once_before_and_after_the_sweep(world, hook):
    def activity():
        read = read_activity(world.runtime, SYSTEM, timedelta(minutes=30), 48)
        total = sum(sum(bar.values()) for bar in read["counts"].values())
        return total, [(one["name"], one["count"]) for one in read["noisiest"]]

    hook.receipts([{"name": "Loud", "host": host} for host in "aabc"])
    world.advance("5m")
    hook.fire("Quiet")

    assert activity() == (5, [("Loud", 3), ("Quiet", 1)])
    for _ in range(2):
        world.sweep("tallies")
        assert activity() == (5, [("Loud", 3), ("Quiet", 1)])
    world.advance("26h")
    assert activity() == (0, [])


def test_the_overview_warns_of_a_late_evaluator_and_a_failing_channel(
    world, hook, ops, receiver, admin
):
    world.sweep("monitors")
    assert "intervals late" not in admin.text("/")

    receiver.answer = lambda received: 503
    hook.fire()
    world.deliver()
    world.advance("91s")
    assert "intervals late" in admin.text("/")
    assert "HTTP 503" in admin.text("/")
    assert 'bad">last evaluated' in admin.text("/monitors")


def test_empty_pages_teach_the_next_step(admin):
    assert "Add a channel" in admin.text("/")
    for path in ("alerts", "events", "rules", "channels", "checks", "drift", "jobs", "approvals"):
        assert re.search(r'class="empty"><p><strong>.*?</strong></p>\s*<p>', admin.text(f"/{path}"))
