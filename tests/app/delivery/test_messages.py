"""What a person reads in a message about one alert, a group or a storm."""

import re
from datetime import UTC, datetime
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.pods import deliver, pods
from tests.support.services import Ntfy, PagerDuty, Slack


@pytest.fixture
def slack(world, receiver):
    world.set_clock(datetime(2027, 7, 5, 8, 15, tzinfo=UTC))
    service = Slack(world, receiver)
    service.add_channel(group_by=["name", "labels.namespace"])
    yield service
    assert service.problems == []


def lines_of(text):
    return re.findall("• (.*)", text)


def test_a_title_counts_the_whole_group_as_it_grows_and_recovers(world, hook, slack):
    pods(hook, range(5))
    deliver(world)
    pods(hook, range(5, 30))
    deliver(world)
    pods(hook, [30])
    deliver(world)
    pods(hook, range(3), status="resolved")
    deliver(world)
    pods(hook, range(3, 31), status="resolved")
    deliver(world)

    assert [text.partition("\n")[0] for text in slack.texts] == [
        "Critical: Crashing in shop (5 firing)",
        "Critical: Crashing in shop (30 firing, 25 new)",
        "Critical: Crashing in shop (31 firing, 1 new)",
        "Still critical: Crashing in shop (28 firing, 3 resolved)",
        "Resolved: Crashing in shop (28 resolved)",
    ]
    assert lines_of(slack.texts[3])[0] == "Resolved after 6m · shop/api-0"
    assert "Was: It crashes.\nEnded at 2027-07-05 08:23 UTC, after 8m" in slack.texts[4]


def test_what_is_shared_is_said_once(world, hook, slack):
    pods(hook, [1], team="web", container="app")
    pods(hook, [2], team="web", container="proxy")
    deliver(world)

    assert slack.texts[0].splitlines()[1:-1] == [
        "It crashes.",
        "Since 2027-07-05 08:15 UTC",
        "namespace=shop, team=web",
        "• shop/api-1 · container=app",
        "• shop/api-2 · container=proxy",
    ]


@pytest.mark.parametrize(
    ("first", "second", "shown"),
    [
        ({"labels": {"uid": "a"}}, {"labels": {"uid": "b"}}, "db-1 · uid=a"),
        ({"instance": "db-1:1"}, {"instance": "db-1:2"}, "db-1 · instance=db-1:1"),
        ({"labels": {"q": "x" * 90 + "a"}}, {"labels": {"q": "x" * 90 + "b"}}, "alert 1"),
        ({}, {}, "db-1 · alert 1"),
    ],
)
def test_two_alerts_of_a_group_never_read_the_same(world, hook, slack, first, second, shown):
    hook.fire(host="db-1", fingerprint="first", **first)
    hook.fire(host="db-1", fingerprint="second", **second)
    deliver(world)

    one, other = lines_of(slack.texts[0])
    assert one != other and one.endswith(shown)


def test_a_title_has_the_worst_severity_and_every_name_of_its_group(world, hook, slack):
    world.patch("/channels/ops", {"group_by": ["labels.team"]})
    hook.fire("DbDown", host="db-1", severity="critical", labels={"team": "db"})
    deliver(world)
    hook.fire("Slow", host="db-2", severity="warning", labels={"team": "db"})
    deliver(world)

    assert slack.texts[1].startswith(
        "Critical: DbDown and 1 more · team=db (2 firing, 1 new on db-2)"
    )
    assert "Firing by severity: critical 1, warning 1" in slack.texts[1]
    assert lines_of(slack.texts[1]) == ["Warning · Slow · db-2"]


def test_a_long_name_and_labels_leave_room_for_the_totals(world, hook, slack):
    world.patch("/channels/ops", {"group_by": ["name", "labels.a", "labels.b"]})
    labels = {"a": "a" * 200, "b": "b" * 200}
    hook.receipts([{"name": "N" * 200, "host": f"h{n}", "labels": labels} for n in range(9)])
    deliver(world)

    assert slack.texts[0].partition("\n")[0].endswith("(9 firing)")


def test_the_link_finds_the_group_and_nothing_else(world, hook, slack):
    pods(hook, range(2), namespace='a "b" & (c)')
    pods(hook, [3], namespace="other")
    deliver(world)

    [address] = re.findall(r"<(\S+)\|Alerts>", "".join(slack.texts))
    query = urlsplit(address).query
    assert list(parse_qs(query)) == ["match"]
    assert [one["labels"]["pod"] for one in world.items(f"/alerts?{query}")] == ["api-0", "api-1"]


def test_times_are_in_the_channels_zone(world, hook, slack):
    world.patch("/channels/ops", {"timezone": "Europe/Paris"})
    pods(hook, [1])
    deliver(world)
    world.patch("/channels/ops", {"template": "{{ alert.subject }}: {{ alert.resolved_at }}"})
    pods(hook, [1], status="resolved")
    deliver(world)

    assert slack.texts[0].startswith("Critical: Crashing on shop/api-1\n")
    assert "Since 2027-07-05 10:15 CEST" in slack.texts[0]
    assert slack.texts[1].startswith("shop/api-1: 2027-07-05 10:17:00 CEST")
    world.patch("/channels/ops", {"timezone": "Paris"}, expect=422)


def test_a_template_has_the_true_totals(world, hook, slack):
    world.patch("/channels/ops", {"template": "{{ firing }} {{ new }} {{ resolved }}"})
    pods(hook, range(9))
    deliver(world)
    pods(hook, [9, 10])
    pods(hook, [0], status="resolved")
    deliver(world)

    assert slack.texts[1].startswith("10 2 1\n")


def test_a_partial_recovery_is_no_urgent_push(world, hook, receiver):
    ntfy = Ntfy(world, receiver)
    ntfy.add_channel()
    pods(hook, range(2))
    deliver(world)
    pods(hook, [0], status="resolved")
    deliver(world)

    firing, partial = ntfy.bodies
    assert partial["title"].startswith("Still critical")
    assert partial["priority"] < firing["priority"]
    assert partial["tags"] == firing["tags"]


def test_a_page_about_a_group_has_only_the_labels_that_it_shares(world, hook, receiver):
    pagerduty = PagerDuty(world, receiver)
    pagerduty.add_channel(group_by=["name"])
    pods(hook, range(4))
    deliver(world)

    [page] = [body["payload"] for body in pagerduty.bodies]
    assert (page["summary"], page["source"]) == ("Critical: Crashing in shop (4 firing)", "shop")
    assert "pod" not in page["custom_details"]["labels"]


def test_a_summary_says_what_where_and_how_many_in_all(world, hook, slack):
    world.patch("/channels/ops", {"group_by": None})
    pods(hook, range(200))
    deliver(world, rounds=12, step="2s")

    [summary] = [text for text in slack.texts if text.startswith("Summary")]
    title = r"Summary: (\d+) more alerts \(\1 critical; 200 firing in all\): Crashing in shop\n"
    assert re.match(title, summary)
    assert re.search(r"• Critical · Crashing: \d+ · shop/api-\d+, .* and \d+ more", summary)
    assert "/alerts?match=name" in summary


def test_a_recovery_gives_its_own_words_and_the_failure_as_past(world, slack):
    kuma = world.source("kuma", "uptime-kuma")
    for status, words in ((0, "HTTP 500"), (1, "200 - OK")):
        kuma.send({"heartbeat": {"status": status, "msg": words}, "monitor": {"name": "shop"}})
        deliver(world)

    assert slack.texts[1].splitlines()[:3] == ["Resolved: shop", "200 - OK", "Was: HTTP 500"]


def test_a_flapping_alert_says_so_and_counts_while_its_resolve_is_held(world, hook, slack):
    for status in ("firing", "resolved") * 3:
        pods(hook, [1], status)
        deliver(world, rounds=1)
    pods(hook, [2])
    deliver(world, rounds=1)

    assert [text.partition("\n")[0] for text in slack.texts[-2:]] == [
        "Critical, flapping: Crashing on shop/api-1",
        "Critical: Crashing in shop (2 firing, 1 new)",
    ]


def test_a_title_does_not_place_a_nodes_disk_in_its_exporters_namespace(world, hook, slack):
    for node in ("worker-1", "worker-2"):
        scraped = {"namespace": "monitoring", "job": "node-exporter", "pod": "node-exporter-x"}
        hook.fire(host=node, severity="critical", labels={**scraped, "mountpoint": "/var"})
    deliver(world)

    assert slack.texts[0].startswith(
        "Critical: DiskFull on worker-1 /var, worker-2 /var (2 firing)"
    )
