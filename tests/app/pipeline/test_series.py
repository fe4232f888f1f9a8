"""Prometheus sends no status, so Tocsin reads it from how each series' end time moves."""

from datetime import timedelta

import pytest

from app.pipeline.service import LARGEST_BATCH
from tests.app.backtest.test_backtest import backtest
from tests.support.bodies import alert

MINUTE = timedelta(minutes=1)


class Prometheus:
    """Sends what the real one does, by a clock that is `skew` minutes off."""

    def __init__(self, world, hook, skew=0, **external_labels):
        self.world, self.hook, self.skew = world, hook, skew * MINUTE
        self.labels = {"severity": "critical", **external_labels}
        # The start and the end of each value of the label `value`.
        self.series = {}

    @property
    def now(self):
        return self.world.now + self.skew

    def fire(self, value="", ago=0):
        self.series[value] = (self.now - ago * MINUTE, None)

    def resolve(self, value=""):
        self.series[value] = (self.series[value][0], self.now)

    def entries(self, name="DiskFull"):
        return [
            alert(name, starts=start, ends=end or self.now + 4 * MINUTE, value=value, **self.labels)
            for value, (start, end) in self.series.items()
            if end is None or self.now - end <= 15 * MINUTE
        ]

    def send(self, name="DiskFull"):
        return self.hook.outcomes(self.entries(name))


@pytest.fixture
def hook(world, ops):
    return world.source(kind="prometheus", ignore_labels=["prometheus_replica", "value"])


def run(world, minutes, *senders):
    for _ in range(minutes):
        world.advance("1m")
        world.sweep("expiry")
        world.sweep("review")
        for sender in senders:
            sender.send()


def endings(world):
    return [one["ending"] for one in world.items("/alerts")]


@pytest.mark.parametrize("skew", [-600, -5, -4, -3.5, 0, 0.5, 10])
def test_a_wrong_clock_pages_at_once_and_resolves_at_once(world, hook, skew):
    prometheus = Prometheus(world, hook, skew)
    prometheus.fire()
    assert prometheus.send() == ["notified"]
    run(world, 6, prometheus)
    assert endings(world) == [None]

    world.advance("15s")
    prometheus.resolve()
    assert prometheus.send() == ["notified"]
    run(world, 16, prometheus)

    assert (world.queued(), endings(world)) == (["fired", "resolved"], ["resolved"])


def test_an_older_alert_from_a_slow_clock_pages_with_its_second_post(world, hook):
    prometheus = Prometheus(world, hook, -5)
    prometheus.fire(ago=60)
    prometheus.send()
    run(world, 1, prometheus)
    assert world.queued() == ["fired"]

    run(world, 6, prometheus)
    assert endings(world) == [None]


@pytest.mark.parametrize("skew", [-5, 0])
def test_the_repeats_of_a_resolve_whose_firing_was_never_seen_page_no_one(world, hook, skew):
    prometheus = Prometheus(world, hook, skew)
    prometheus.fire(ago=60)
    prometheus.resolve()

    run(world, 15, prometheus)

    assert endings(world) == []


@pytest.mark.parametrize("skew", [-5, 0])
@pytest.mark.parametrize("minutes", [4, 10])
def test_a_resolve_after_missed_posts_is_still_a_resolve(world, hook, skew, minutes):
    prometheus = Prometheus(world, hook, skew)
    prometheus.fire()
    prometheus.send()
    world.advance(f"{minutes}m", listening=False)
    prometheus.resolve()

    prometheus.send()
    run(world, 3, prometheus)

    assert (world.queued(), endings(world)) == (["fired", "resolved"], ["resolved"])


def test_a_script_that_keeps_posting_the_present_as_the_end_pages_no_one(world, hook):
    began = world.at("-1h")
    for _ in range(4):
        hook.receipts([alert(starts=began, ends=world.at("-1s"))])
        world.advance("1m")

    assert endings(world) == []


def test_an_alert_from_a_slow_clock_expires_when_its_posts_stop(world, hook):
    prometheus = Prometheus(world, hook, -5)
    prometheus.fire()
    prometheus.send()

    run(world, 3)
    assert endings(world) == [None]
    run(world, 1)
    assert endings(world) == ["expired"]


def test_the_watchdog_of_a_slow_clock_is_missed_only_when_it_stops(world, hook):
    prometheus = Prometheus(world, hook, -5)
    prometheus.fire()
    for _ in range(6):
        prometheus.send("Watchdog")
        run(world, 1)
    assert endings(world) == []

    run(world, 3)
    assert [one["name"] for one in world.items("/alerts")] == ["WatchdogMissing"]


def test_the_monitor_names_a_slow_clock(world, hook):
    prometheus = Prometheus(world, hook, -5)
    prometheus.fire()
    prometheus.send()
    world.evaluate("sender-clock-off")

    assert world.evaluate("sender-clock-off", after="1m") == ["prod"]


@pytest.mark.parametrize("skews", [(-6, 0), (0, -6), (-5, -5), (10, 0), (0, 10)])
def test_replicas_with_different_clocks_make_one_episode(world, hook, skews):
    pair = [Prometheus(world, hook, s, prometheus_replica=str(n)) for n, s in enumerate(skews)]
    for replica in pair:
        replica.fire()
    run(world, 7, *pair)
    for replica in pair:
        world.advance("15s")
        replica.resolve()
        replica.send()
    run(world, 6, *pair)

    assert (world.queued(), endings(world)) == (["fired", "resolved"], ["resolved"])


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("replicas", ["a", "ab"])
def test_an_ignored_label_that_changes_makes_one_unbroken_episode(world, hook, order, replicas):
    senders = [Prometheus(world, hook, prometheus_replica=name) for name in replicas]
    for sender in senders:
        sender.fire("91")
    for old, new in [("91", "93"), ("93", "95"), ("95", "91")]:
        run(world, 3, *senders)
        for sender in senders:
            world.advance("10s")
            sender.resolve(old)
            sender.fire(new)
            hook.receipts(sender.entries()[::order])
    run(world, 3, *senders)
    assert (world.queued(), endings(world)) == (["fired"], [None])
    assert world.count("/events?outcome=stale") == 3 * len(senders)

    for sender in senders:
        sender.resolve("91")
        sender.send()
    run(world, 3, *senders)

    assert (world.queued(), endings(world)) == (["fired", "resolved"], ["resolved"])
    report = backtest(world, {})
    assert (report["reproduced"], report["pages"]["after"]) == (report["events"], 1)


def test_an_alert_ends_with_the_last_of_its_overlapping_values(world, hook):
    prometheus = Prometheus(world, hook)
    prometheus.fire("pod-1")
    prometheus.fire("pod-2")
    run(world, 1, prometheus)

    prometheus.resolve("pod-2")
    run(world, 2, prometheus)
    assert endings(world) == [None]
    prometheus.resolve("pod-1")
    prometheus.send()
    assert endings(world) == ["resolved"]


def test_the_two_values_may_be_far_apart_in_a_large_post(world, hook):
    prometheus = Prometheus(world, hook)
    prometheus.fire("91")
    run(world, 1, prometheus)
    prometheus.resolve("91")
    prometheus.fire("93")
    old, new = prometheus.entries()

    hook.receipts([old, *[alert("Other", severity="none")] * LARGEST_BATCH, new])

    assert world.queued() == ["fired"]


def test_a_value_that_was_resolved_with_another_start_holds_nothing_open(world, hook):
    hook.receipts([alert(starts=world.at("-50s"), ends=world.at("4m"), value="91")])
    old = alert(starts=world.at("-1m"), ends=world.at("-5s"), value="91")
    hook.receipts([alert(starts=world.at("-5s"), ends=world.at("4m"), value="93"), old])
    assert endings(world) == [None]

    hook.receipts([alert(starts=world.at("-5s"), ends=world.now, value="93")])
    assert endings(world) == ["resolved"]


def test_series_are_forgotten(world, hook):
    prometheus = Prometheus(world, hook)
    prometheus.fire()
    prometheus.send()
    world.sweep("retention")
    assert len(world.sql("SELECT key FROM sightings")) == 1

    world.advance("1h")
    world.sweep("expiry")
    world.sweep("retention")
    assert world.sql("SELECT key FROM sightings") == []


@pytest.mark.parametrize("is_replaced", [True, False])
def test_a_resolve_in_a_full_post_waits_for_the_posts_that_follow(world, hook, is_replaced):
    prometheus = Prometheus(world, hook)
    prometheus.fire("91")
    run(world, 1, prometheus)
    prometheus.resolve("91")

    hook.receipts([*prometheus.entries(), *[alert("Other", severity="none")] * 63])
    if is_replaced:
        prometheus.fire("93")
        hook.receipts(prometheus.entries()[1:])
    run(world, 1, prometheus)

    assert world.queued() == (["fired"] if is_replaced else ["fired", "resolved"])


@pytest.mark.parametrize("skew", [-5, 10])
def test_guarded_rules_and_inhibitions_see_the_corrected_status(world, hook, skew):
    world.rule("down", cooldown="1m")
    world.rule("up", cooldown="1m", on="resolved")
    sides = {"while_firing": "event.name == 'DiskFull'", "inhibit": "event.name == 'Slow'"}
    world.post("/inhibitions", {"name": "disk", **sides})
    prometheus = Prometheus(world, hook, skew)
    prometheus.fire()

    assert prometheus.send() + prometheus.send("Slow") == ["notified", "inhibited"]
    world.advance("15s")
    prometheus.resolve()
    ending = hook.send(prometheus.entries())

    assert (ending["kind"], [one["rule"] for one in ending["decisions"]]) == ("prometheus", ["up"])


def test_extreme_times_are_stored_whole(world, hook):
    times = ["1971-01-01T00:00:00Z", "9999-12-31T23:59:59Z", None]
    entries = [
        {"labels": {"alertname": "Odd", "value": value}, "startsAt": start, "endsAt": end}
        for start in times
        for end in times
        for value in "12"
    ]
    for entry in entries + entries[::-1]:
        hook.receipts([entry])

    assert {event["kind"] for event in world.items("/events")} == {"prometheus"}


@pytest.mark.parametrize("skew", [-5, 60])
def test_the_monitor_names_a_wrong_clock_for_as_long_as_resends_show_it(world, hook, skew):
    prometheus = Prometheus(world, hook, skew)
    prometheus.fire()
    prometheus.send()
    run(world, 16, prometheus)

    world.evaluate("sender-clock-off")
    assert world.evaluate("sender-clock-off", after="1m") == ["prod"]
    assert world.count("/events?source=prod") == 1

    world.advance("15m")
    world.evaluate("sender-clock-off")
    assert world.evaluate("sender-clock-off", after="1m") == []


@pytest.mark.parametrize("skew", [-5, 60])
def test_the_monitor_sees_a_wrong_clock_in_a_watchdog_alone(world, hook, skew):
    prometheus = Prometheus(world, hook, skew)
    prometheus.fire()
    for _ in range(18):
        prometheus.send("Watchdog")
        world.advance("1m")

    world.evaluate("sender-clock-off")
    assert world.evaluate("sender-clock-off", after="1m") == ["prod"]


def test_the_monitor_is_quiet_once_a_slow_clock_is_set_right(world, hook):
    prometheus = Prometheus(world, hook, -5)
    prometheus.fire()
    prometheus.send()
    run(world, 16, prometheus)
    prometheus.skew = timedelta()
    run(world, 1, prometheus)

    world.evaluate("sender-clock-off")
    assert world.evaluate("sender-clock-off", after="1m") == []
