"""PagerDuty adds a trigger to an acknowledged incident in silence, so news needs a new incident."""

import subprocess
import sys
from threading import Event

import pytest

from tests.app.delivery.test_acknowledgements import acknowledge
from tests.app.pipeline.test_flapping import actions, flap, wait
from tests.support.pods import deliver, pods
from tests.support.services import PagerDuty
from tests.support.world import STOPPED_CLOCK
from tests.test_backups import back_up, move_to_restored


@pytest.fixture
def pagerduty(world, receiver):
    service = PagerDuty(world, receiver)
    service.add_channel(min_severity="warning")
    yield service
    assert service.problems == []


def take(world, alert_id):
    world.deliver()
    world.post(f"/alerts/{alert_id}/acknowledge", expect=200)
    wait(world, "10s")


def test_a_rise_after_an_acknowledgement_opens_a_new_incident_once(world, hook, pagerduty):
    take(world, hook.fire(severity="warning")["alert_id"])

    hook.fire(severity="critical")
    wait(world, "10s")
    assert actions(pagerduty) == ["trigger", "acknowledge", "trigger", "resolve"]

    wait(world, "4h")
    assert actions(pagerduty)[4:] == ["trigger"]
    assert (pagerduty.opened, len(pagerduty.open)) == (2, 1)


def test_an_acknowledged_flap_that_becomes_an_outage_opens_a_new_incident(world, hook, pagerduty):
    take(world, flap(world, hook, 4))

    hook.fire()
    wait(world, "10m")

    assert actions(pagerduty)[-3:] == ["acknowledge", "trigger", "resolve"]


def test_an_incident_that_was_not_acknowledged_stays_open(world, hook, pagerduty):
    for severity in ("warning", "critical"):
        hook.fire(severity=severity)
        wait(world, "10s")

    assert actions(pagerduty) == ["trigger", "trigger"]


@pytest.mark.parametrize("settings", [{}, {"remind_every": None}, {"group_by": ["name"]}])
def test_an_acknowledgement_that_is_taken_back_rings_again_once(world, hook, receiver, settings):
    pagerduty = PagerDuty(world, receiver)
    pagerduty.add_channel(**settings)
    hook.fire(severity="critical")
    take_all(world)

    acknowledge(world, action="unacknowledge")
    deliver(world)
    assert len(pagerduty.ringing) == len(pagerduty.open) == 1

    wait(world, "1h")
    assert actions(pagerduty) == ["trigger", "acknowledge", "trigger", "resolve"]


def test_an_acknowledgement_taken_back_between_flaps_rings_with_the_next(world, hook, pagerduty):
    alert_id = flap(world, hook, 4)
    take(world, alert_id)
    world.post(f"/alerts/{alert_id}/unacknowledge", expect=200)
    wait(world, "10s")
    assert not pagerduty.ringing

    hook.fire()
    wait(world, "10s")

    assert len(pagerduty.ringing) == len(pagerduty.open) == 1


def test_an_acknowledgement_taken_back_in_a_silence_rings_when_that_ends(world, hook, pagerduty):
    take(world, hook.fire(severity="critical")["alert_id"])
    world.post("/silences", {"match": "severity=critical", "for": "10m"})
    acknowledge(world, action="unacknowledge")
    wait(world, "10s")
    assert not pagerduty.ringing

    wait(world, "11m")
    wait(world, "10s")

    assert actions(pagerduty) == ["trigger", "acknowledge", "trigger", "resolve"]


@pytest.fixture
def grouped(world, receiver):
    service = PagerDuty(world, receiver)
    service.add_channel(group_by=["name"])
    yield service
    assert service.problems == []


def take_all(world):
    deliver(world)
    acknowledge(world)
    deliver(world)


def test_a_rise_in_an_acknowledged_group_opens_a_new_incident(world, hook, grouped):
    for host in "ab":
        hook.fire(host=host, severity="warning")
    take_all(world)

    hook.fire(host="a", severity="critical")
    deliver(world)

    assert actions(grouped) == ["trigger", "acknowledge", "trigger", "resolve"]
    assert "2 firing" in grouped.texts[-2]


def test_an_alert_that_joins_an_acknowledged_group_opens_one_new_incident(world, hook, grouped):
    pods(hook, range(3))
    take_all(world)
    pods(hook, [2], status="resolved")
    deliver(world, step="5m")
    assert grouped.opened == 1

    for number in (3, 4):
        pods(hook, [number])
        deliver(world)

    assert actions(grouped)[-3:] == ["trigger", "resolve", "trigger"]
    assert (grouped.opened, len(grouped.open)) == (2, 1)


def test_the_new_incident_is_acknowledged_once_the_newcomer_has_ended(world, hook, grouped):
    pods(hook, [1])
    take_all(world)
    pods(hook, [2])
    deliver(world)

    pods(hook, [2], status="resolved")
    deliver(world, step="5m")

    assert actions(grouped) == ["trigger", "acknowledge", "trigger", "resolve", "acknowledge"]


def test_an_acknowledgement_does_not_cover_a_page_that_is_on_its_way(world, hook, grouped):
    pods(hook, [1])
    deliver(world)
    acknowledge(world)
    pods(hook, [2])

    deliver(world)

    assert actions(grouped) == ["trigger", "trigger"]


def test_an_incident_that_has_closed_is_not_closed_again(world, hook, grouped):
    pods(hook, [1])
    take_all(world)
    pods(hook, [1], status="resolved")
    deliver(world, step="5m")

    pods(hook, [2])
    deliver(world)

    assert actions(grouped) == ["trigger", "acknowledge", "resolve", "trigger"]


@pytest.mark.parametrize("pages_before_the_backup", [0, 1, 2])
def test_an_acknowledgement_that_a_restore_forgot_mutes_no_page(
    world, hook, grouped, postgres, tmp_path, pages_before_the_backup
):
    for number in range(pages_before_the_backup):
        if number:
            take_all(world)
        pods(hook, [number])
        deliver(world)
    backup = back_up(world, tmp_path / "backup.zip")
    pods(hook, [5])
    deliver(world)
    world.post("/alerts/acknowledge", {"match": "name=Crashing"}, expect=200)
    deliver(world)
    assert not grouped.ringing
    move_to_restored(world, postgres, backup)
    world.sql(STOPPED_CLOCK)
    world.set_clock(world.now)
    opened = grouped.opened

    for number in (6, 7):
        pods(hook, [number])
        deliver(world)
        assert len(grouped.ringing) == len(grouped.open) == 1
    assert grouped.opened == opened + 1

    pods(hook, range(8), status="resolved")
    deliver(world, step="5m")
    assert not grouped.open


def summaries(pagerduty):
    triggers = [one for one in pagerduty.bodies if one["event_action"] == "trigger"]
    return {one["dedup_key"] for one in triggers if "Summary" in one["payload"]["summary"]}


def test_a_summary_is_opened_again_when_its_acknowledgement_has_ended(world, hook, pagerduty):
    pods(hook, range(240))
    deliver(world, rounds=14, step="11s")
    [first] = summaries(pagerduty)
    acknowledge(world)
    deliver(world, rounds=14, step="11s")
    assert not pagerduty.ringing

    acknowledge(world, action="unacknowledge")
    wait(world, "4h")
    deliver(world, rounds=40, step="11s")
    [second] = summaries(pagerduty) - {first}
    assert second in pagerduty.ringing and first not in pagerduty.open

    pods(hook, range(240), status="resolved")
    for _ in range(20):
        wait(world, "11s")
    assert second not in pagerduty.open


def refuse(receiver, action):
    """Returns the function that ends the refusal."""
    answer = receiver.answer
    receiver.answer = lambda one: 503 if one.body["event_action"] == action else answer(one)
    return lambda: setattr(receiver, "answer", answer)


@pytest.mark.parametrize("has_closed", [False, True])
def test_an_acknowledgement_that_lands_late_mutes_no_later_page(
    world, hook, receiver, grouped, has_closed
):
    hook.fire(severity="warning")
    deliver(world)
    accept = refuse(receiver, "acknowledge")
    take_all(world)
    late = receiver.attempts[-1]
    assert late.body["event_action"] == "acknowledge"
    if has_closed:
        hook.resolve(severity="warning")
        deliver(world, step="5m")

    hook.fire(severity="critical")
    deliver(world, step="5m")
    accept()
    receiver.answer(late)

    assert len(grouped.open) == len(grouped.ringing) == 1


@pytest.mark.parametrize("ending", ["resolved", "silenced"])
def test_a_refused_trigger_leaves_the_other_alerts_their_incident(
    world, hook, receiver, grouped, ending
):
    pods(hook, [1])
    take_all(world)
    accept = refuse(receiver, "trigger")
    pods(hook, [2])
    deliver(world)
    assert len(grouped.open) == 1

    if ending == "resolved":
        pods(hook, [2], status="resolved")
    else:
        world.post("/silences", {"match": "pod=api-2", "for": "1d"})
    deliver(world, step="5m")
    accept()
    deliver(world, step="5m")
    assert len(grouped.open) == 1

    pods(hook, [1, 2], status="resolved")
    deliver(world, step="5m")
    assert not grouped.open


def test_a_refused_resolve_of_the_old_incident_never_closes_a_later_one(
    world, hook, receiver, pagerduty
):
    take(world, hook.fire(severity="warning")["alert_id"])
    [old], answer = pagerduty.open, receiver.answer
    receiver.answer = lambda one: 503 if one.body["dedup_key"] == old else answer(one)
    for change in (hook.fire, hook.resolve, hook.fire):
        change(severity="critical")
        deliver(world)
    assert len(pagerduty.ringing) == 1

    receiver.answer = answer
    deliver(world, step="10m")

    assert len(pagerduty.ringing) == 1 and old not in pagerduty.open


def test_the_key_of_an_incident_is_kept_until_long_after_it_has_closed(world, hook, pagerduty):
    take(world, hook.fire(severity="warning")["alert_id"])
    hook.fire(severity="critical")
    kept = []
    for change in (hook.fire, hook.resolve):
        change(severity="critical")
        deliver(world)
        world.advance("100d")
        world.sweep("retention")
        kept.append(len(world.sql("SELECT * FROM acknowledged_incidents")))

    assert kept == [1, 0] and not pagerduty.open


WORKER = """
from app.base.settings import Settings
from app.delivery.dispatcher import Dispatcher
from app.store.runtime import Runtime

Dispatcher(Runtime(Settings(), lambda task: None)).keep_polling()
"""


@pytest.mark.parametrize("is_taken", [False, True])
@pytest.mark.parametrize("action", ["trigger", "resolve"])
def test_a_worker_that_is_killed_while_it_reopens_leaves_an_incident(
    world, hook, receiver, pagerduty, action, is_taken
):
    take(world, hook.fire(severity="warning")["alert_id"])
    hook.fire(severity="critical")
    answer, is_killed = receiver.answer, Event()

    def kill_at_that_request(request):
        if request.body["event_action"] != action:
            return answer(request)
        worker.kill()
        status = answer(request) if is_taken else 503
        is_killed.set()
        return status

    receiver.answer = kill_at_that_request
    settings = {f"TOCSIN_{name.upper()}": str(value) for name, value in world.settings.items()}
    with subprocess.Popen([sys.executable, "-c", WORKER], env=settings) as worker:
        try:
            assert is_killed.wait(60)
        finally:
            worker.kill()
    assert pagerduty.open

    receiver.answer = answer
    deliver(world)
    assert (pagerduty.opened, len(pagerduty.open), len(pagerduty.ringing)) == (2, 1, 1)

    hook.resolve(severity="critical")
    deliver(world)
    assert not pagerduty.open
