import pytest

from tests.support.bodies import alert, group

pytestmark = pytest.mark.usefixtures("ops")


@pytest.fixture
def hook(world):
    return world.source(kind="prometheus")


def resend(world, hook, name):
    return hook.outcomes([alert(name, ends=world.at("4m"))])[0]


def after(world, duration):
    world.advance(duration)
    world.sweep("expiry")
    return [stored["name"] for stored in world.items("/alerts?state=firing")]


def test_it_sends_nothing_while_it_arrives(world, hook):
    assert after(world, "1d") == []
    for _ in range(8):
        resend(world, hook, "Watchdog")
        assert after(world, "1m") == []

    assert (world.count("/events"), world.queued()) == (1, [])


def test_a_dead_prometheus_raises_one_alarm_and_its_alerts_stay_open(world, hook):
    resend(world, hook, "DiskFull")
    world.advance("1m")
    resend(world, hook, "Watchdog")

    assert after(world, "3m") == ["DiskFull"]
    assert after(world, "1m") == after(world, "1d") == ["DiskFull", "WatchdogMissing"]
    assert world.items("/alerts")[1]["severity"] == "critical"
    assert world.queued() == ["fired", "fired"]

    # Once it is back, the alert gets its usual time in which to be sent again.
    assert resend(world, hook, "Watchdog") == "notified"
    assert after(world, "3m") == ["DiskFull"]
    resend(world, hook, "Watchdog")
    assert after(world, "1m") == []


def test_alerts_expire_as_usual_while_it_arrives(world, hook):
    resend(world, hook, "Watchdog")
    resend(world, hook, "DiskFull")
    for _ in range(4):
        world.advance("1m")
        resend(world, hook, "Watchdog")

    assert after(world, "1s") == []


def test_tocsins_own_downtime_raises_no_alarm(world, hook):
    resend(world, hook, "Watchdog")
    world.advance("1h", listening=False)

    assert after(world, "3m") == []
    assert after(world, "1m") == ["WatchdogMissing"]


def test_a_resolve_raises_the_alarm_at_once_and_its_echoes_do_not(world, hook):
    world.rule(when="event.name == 'WatchdogMissing'", daily_cap=5)
    resolved = alert("Watchdog", ends=world.at("-20s"))
    resend(world, hook, "Watchdog")

    hook.receipts([resolved])
    assert world.items("/events")[-1]["decisions"][0]["outcome"] == "notified"
    resend(world, hook, "Watchdog")
    hook.receipts([resolved])

    assert world.queued() == ["fired", "resolved"]


def test_through_alertmanager_it_is_overdue_after_the_timeout(world):
    hook = world.source(kind="alertmanager")
    hook.receipts(group(alert("Watchdog", cluster="a"), alert("Watchdog", cluster="b")))
    assert after(world, "12h") == []
    hook.receipts(group(alert("Watchdog", cluster="a")))

    assert after(world, "1h") == ["WatchdogMissing"]
    assert world.items("/alerts")[0]["labels"]["cluster"] == "b"


def test_closing_the_alarm_retires_the_watchdog(world, hook):
    resend(world, hook, "Watchdog")
    resend(world, hook, "DiskFull")
    after(world, "4m")

    world.post(f"/alerts/{world.items('/alerts')[-1]['id']}/close")

    assert after(world, "1h") == []


def test_without_a_watchdog_the_name_is_an_ordinary_alert(world, hook):
    resend(world, hook, "Watchdog")
    world.patch("/sources/prod", {"watchdog": None})

    assert after(world, "1h") == []
    assert resend(world, hook, "Watchdog") == "notified"
