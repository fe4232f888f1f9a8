"""The most urgent message goes first, and a rate-limited channel never falls far behind."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.delivery.outbox.leasing import lease_due
from app.store.db import BY_INDEX_ONLY
from tests.support.actions import shell
from tests.support.services import PagerDuty, Slack, Teams
from tests.support.waiting import eventually

ENTRIES_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid))::int FROM pg_class
    WHERE relname LIKE 'deliveries%%' OR relname LIKE 'alerts%%'
"""


@pytest.fixture
def start(world, receiver):
    def start(kind, **fields):
        started.append(kind(world, receiver))
        started[-1].add_channel(**fields)
        return started[-1]

    started = []
    yield start
    assert [problem for service in started for problem in service.problems] == []


def storm(hook, count, severity, name=None, **more):
    alerts = [
        {"name": name or f"Alert{number}", "host": f"node-{number}", "severity": severity, **more}
        for number in range(count)
    ]
    return hook.receipts(alerts)


def run(world, seconds, step=1.1):
    for _ in range(round(seconds / step)):
        world.advance(f"{round(step * 1000)}ms")
        world.deliver()


def titles(service):
    return [text.partition("\n")[0] for text in service.texts]


def next_leased(world, count):
    channel = world.runtime.current_config().channels["ops"]
    leases = world.runtime.run(lambda work: lease_due(work, [(channel, count)], {}, world.now))
    return [(lease.first.kind, lease.first.about.name) for lease in leases]


def test_messages_leave_by_urgency_and_names_take_turns(world, hook, ops):
    storm(hook, 2, "info", "Note")
    storm(hook, 3, "warning", "Loud")
    storm(hook, 2, "warning", "Quiet")
    hook.fire("Page", severity="critical")

    order = [name for _, name in next_leased(world, 9)]

    assert order == ["Page", "Loud", "Quiet", "Loud", "Quiet", "Loud", "Note", "Note"]


def test_a_rise_lends_its_place_to_its_alerts_earlier_message(world, hook, ops):
    storm(hook, 5, "warning")
    hook.fire("Rises", severity="info")
    hook.fire("Rises", severity="critical")

    assert next_leased(world, 1) == [("fired", "Rises")]


@pytest.mark.parametrize("kind", [Slack, PagerDuty])
@pytest.mark.parametrize("backlog", ["info", "critical", "critical and resolved"])
def test_a_new_critical_gets_through_a_storm(world, hook, start, kind, backlog):
    service = start(kind)
    storm(hook, 600, backlog.split()[0])
    if backlog.endswith("resolved"):
        storm(hook, 600, "critical", status="resolved")
    run(world, 3)

    hook.fire("TheOne", severity="critical")
    run(world, 13 if kind is Slack else 3)

    assert "Critical: TheOne" in titles(service)


def test_a_critical_does_not_wait_for_slow_sends_to_end(world, hook, receiver, ops):
    let_go = threading.Event()
    receiver.answer = lambda one: 200 if one.news[1] == "Page" or let_go.wait(60) else 500
    storm(hook, 400, "warning")
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(world.deliver)
        eventually(lambda: len(receiver.attempts) == 16)
        hook.fire("Page", severity="critical")
        try:
            eventually(lambda: receiver.news() == [("fired", "Page")], seconds=9)
        finally:
            let_go.set()
        sending.result()


def test_a_rise_to_critical_does_not_wait_for_the_groups_interval(world, hook, start):
    slack = start(Slack)
    hook.fire(severity="warning")
    run(world, 11)
    hook.fire(severity="critical")
    run(world, 11)

    assert titles(slack) == ["Warning: DiskFull", "Critical: DiskFull"]


@pytest.mark.parametrize(("kind", "step"), [(Slack, 1.1), (Teams, 2.5)])
def test_what_does_not_fit_in_two_minutes_goes_as_a_summary(world, hook, start, kind, step):
    service = start(kind, approvals=True)
    *_, last = storm(hook, 500, "info")
    storm(hook, 3, "warning", "Disk")
    world.start_job(shell("true"), require_approval=True)
    run(world, 130, step)

    assert world.count("/deliveries?state=delivered") == 504
    [summary] = [text for text in service.texts if text.startswith("Summary")]
    counted = int(re.match(r"Summary: (\d+) more alerts \(\1 info\)", summary)[1])
    assert counted + len(service.texts) - 3 == 500
    assert "• Info · Alert" in summary and "/alerts" in summary
    assert {
        "A job is waiting for approval",
        "Warning: Disk on node-0, node-1, node-2 (3 firing)",
    } <= set(titles(service))
    assert "(counted in a summary" in world.get(f"/events/{last['id']}")["reason"]


def test_what_fits_is_not_summarised_even_after_an_outage(world, hook, receiver, start):
    slack = start(Slack)
    slack.next_answers = [503] * 10
    storm(hook, 20, "info")
    run(world, 600, step=60)
    run(world, 33)

    assert sorted(titles(slack)) == sorted(f"Info: Alert{n} on node-{n}" for n in range(20))


def test_a_names_first_critical_is_never_summarised(world, hook, start):
    teams = start(Teams)
    storm(hook, 20, "critical")
    run(world, 300, step=15)

    assert sorted(titles(teams)) == sorted(f"Critical: Alert{n} on node-{n}" for n in range(20))


def test_a_pagers_summary_closes_with_its_last_alert(world, hook, start):
    pager = start(PagerDuty)
    storm(hook, 400, "critical", "NodeDown")
    run(world, 120, step=3)
    [summary] = [title for title in titles(pager) if title.startswith("Summary")]
    assert f"{401 - len(pager.open)} more alerts" in summary

    storm(hook, 399, "critical", "NodeDown", status="resolved")
    run(world, 120, step=3)
    world.sweep("outbox")
    run(world, 2)
    assert len(pager.open) == 1

    hook.resolve("NodeDown", host="node-399")
    world.sweep("outbox")
    run(world, 2)
    assert (pager.open, world.count("/deliveries?state=pending")) == (set(), 0)


def test_reminders_of_summarised_alerts_open_no_further_incident(world, hook, start):
    pager = start(PagerDuty)
    storm(hook, 300, "critical", "NodeDown")
    run(world, 120, step=4)
    opened = pager.opened

    world.advance("4h")
    world.sweep("escalation")
    run(world, 120, step=4)

    assert (pager.opened, world.count("/deliveries?state=delivered")) == (opened, 600)


def test_a_pager_is_not_told_of_an_alert_that_has_ended_and_a_webhook_is(
    world, hook, receiver, start
):
    pager = start(PagerDuty)
    answer = receiver.answer
    receiver.answer = lambda received: 200 if received.path == "/log" else answer(received)
    world.channel(receiver, "log")
    event = hook.fire()
    hook.resolve()
    world.deliver()

    assert (pager.opened, [one.path for one in receiver.attempts]) == (0, ["/log"] * 2)
    reason = world.get(f"/events/{event['id']}")["reason"]
    assert reason == "delivered to log; withdrawn from ops (its alert ended before it was sent)"


def test_a_trigger_that_a_dead_worker_may_have_sent_is_still_resolved(world, hook, start):
    pager = start(PagerDuty)
    hook.fire()
    next_leased(world, 1)
    hook.resolve()
    run(world, 20, step=10)

    assert [body["event_action"] for body in pager.bodies] == ["trigger", "resolve"]


@pytest.mark.parametrize("statistics", ["none", "of empty tables", "fresh"])
def test_leasing_reads_little_whatever_the_statistics(world, hook, ops, statistics):
    channel = world.runtime.current_config().channels["ops"]

    def lease(work):
        work.execute_sql(BY_INDEX_ONLY, {})
        before = work.execute_sql(ENTRIES_READ, {}).scalar()
        count = len(lease_due(work, [(channel, 100)], {}, world.now))
        return count, work.execute_sql(ENTRIES_READ, {}).scalar() - before

    if statistics == "of empty tables":
        world.sql("ANALYZE")
    # The plan is made now, and kept.
    assert world.runtime.run(lease) == (0, 0)
    storm(hook, 3000, "warning", "NodeDown")
    if statistics == "fresh":
        world.sql("ANALYZE")

    count, entries = world.runtime.run(lease)
    assert count == 100 and 100 <= entries < 1500
