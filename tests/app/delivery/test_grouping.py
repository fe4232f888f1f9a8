from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from app.delivery.dispatcher import Dispatcher
from app.delivery.outbox.throttling import lease_throttled
from tests.support.actions import shell
from tests.support.services import Slack


@pytest.fixture
def slack(world, receiver):
    service = Slack(world, receiver)
    service.add_channel()
    yield service
    assert service.problems == []


def storm(hook, hosts, name="NodeDown", **more):
    return hook.receipts([{"name": name, "host": f"node-{number}", **more} for number in hosts])


def titles_after(world, slack, duration):
    before = len(slack.texts)
    world.advance(duration)
    world.deliver()
    return [text.partition("\n")[0] for text in slack.texts[before:]]


def test_a_storm_is_one_message_and_its_recovery_one_more(world, hook, slack):
    first, *_ = storm(hook, range(250))
    assert titles_after(world, slack, "9s") == []
    storm(hook, range(250, 500))
    assert titles_after(world, slack, "1s") == ["Warning: NodeDown (500 firing)"]
    assert "and 488 more" in slack.texts[0]
    [channel] = world.get(f"/events/{first['id']}/explain")["channels"]
    assert channel["reason"].endswith("grouped by name, in a message of 500")

    world.advance("1h")
    storm(hook, range(1), status="resolved")
    assert titles_after(world, slack, "5s") == []
    storm(hook, range(1, 500), status="resolved")
    assert titles_after(world, slack, "5s") == ["Resolved: NodeDown (500 resolved)"]
    assert world.count("/deliveries?state=delivered") == 1000


def test_a_group_keeps_its_interval_and_holds_up_no_other(world, hook, slack):
    storm(hook, [1])
    assert titles_after(world, slack, "10s") == ["Warning: NodeDown on node-1"]
    storm(hook, [1], status="resolved")
    storm(hook, [2])
    storm(hook, [1], "DiskFull")
    interval_ends = world.at("1m")

    assert titles_after(world, slack, "10s") == ["Warning: DiskFull on node-1"]
    assert titles_after(world, slack, "49s") == []
    waiting = world.items("/deliveries?state=pending")
    assert {datetime.fromisoformat(row["not_before"]) for row in waiting} == {interval_ends}
    assert titles_after(world, slack, "1s") == [
        "Warning: NodeDown on node-2 (1 firing, 1 resolved)"
    ]


def test_an_alert_that_ends_within_the_wait_is_still_told(world, hook, slack):
    hook.fire()
    hook.resolve()

    assert titles_after(world, slack, "10s") == ["Resolved: DiskFull"]


def test_a_resolve_without_labels_joins_its_firings_group(world, hook, slack):
    world.patch("/channels/ops", {"group_by": ["labels.team"]})
    for team in ("db", "web"):
        storm(hook, [1, 2], team, labels={"team": team})
    world.advance("1m")
    assert len(titles_after(world, slack, "0") + titles_after(world, slack, "2s")) == 2

    for team in ("db", "web"):
        storm(hook, [1, 2], team, status="resolved")
    titles = titles_after(world, slack, "1m") + titles_after(world, slack, "2s")
    assert titles == [
        f"Resolved: {team} on node-1, node-2 · team={team} (2 resolved)" for team in ("db", "web")
    ]


def test_a_group_that_failed_is_retried_whole_with_what_came_since(world, hook, slack):
    slack.next_answers = [503]
    storm(hook, range(3))
    assert titles_after(world, slack, "10s") == []
    storm(hook, range(3, 5))

    assert titles_after(world, slack, "3s") == ["Warning: NodeDown (5 firing)"]


def test_a_dead_workers_group_is_taken_over_whole(world, hook, slack):
    storm(hook, range(3))
    world.advance("10s")
    config = world.runtime.current_config()
    rooms = [(config.channels["ops"], 16)]
    world.runtime.run(lambda work: lease_throttled(work, config, rooms, {}, world.now))
    storm(hook, [3])

    assert titles_after(world, slack, "14s") == []
    assert titles_after(world, slack, "1s") == ["Warning: NodeDown (4 firing)"]


def test_tests_and_approvals_do_not_wait(world, slack):
    world.patch("/channels/ops", {"approvals": True})
    world.post("/channels/ops/test")
    link = world.link_to(world.start_job(shell("true"), require_approval=True))

    assert titles_after(world, slack, "0") == ["Info: Test message"]
    assert titles_after(world, slack, "2s") == ["A job is waiting for approval"]
    assert link in slack.texts[1]


def test_racing_workers_send_each_group_once(world, hook, receiver):
    world.channel(receiver, group_by=["name"], group_wait="0")
    for number in range(40):
        storm(hook, range(10), f"Alert{number}")
    dispatchers = [Dispatcher(world.another_runtime()) for _ in range(3)]

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda dispatcher: dispatcher.drain(60), dispatchers))
    world.deliver()

    assert [len(one.body["messages"]) for one in receiver.accepted] == [10] * 40
    assert {one.body["event"] for one in receiver.accepted} == {"group"}
    ids = [entry["id"] for one in receiver.accepted for entry in one.body["messages"]]
    assert sorted(ids) == [row["id"] for row in world.items("/deliveries")]


def test_a_group_too_large_for_one_message_does_not_wait_for_the_rest(world, hook, receiver):
    world.channel(receiver, group_by=[], group_wait="0")
    storm(hook, range(1200))
    world.deliver()

    assert [len(one.body["messages"]) for one in receiver.accepted] == [1000, 200]


def test_waiting_for_a_group_or_a_rate_limit_is_no_backlog(world, hook, slack):
    world.patch("/monitors/outbox-backed-up", {"duration": "0"})
    for number in range(9):
        hook.fire(f"Alert{number}")
    world.advance("5m")
    world.deliver()

    assert world.evaluate("outbox-backed-up") == []
    assert world.evaluate("outbox-backed-up", "2m") == ["outbox"]
