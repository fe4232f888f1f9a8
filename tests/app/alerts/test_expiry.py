import pytest


@pytest.fixture
def hook(world, ops):
    return world.source(resolve_after="5m")


def test_an_alert_that_is_not_repeated_expires(world, hook):
    hook.fire("Forgotten")
    hook.fire("Repeated")
    world.advance("4m")
    hook.fire("Repeated")
    world.advance("1m")

    world.sweep("expiry")

    assert [alert["ending"] for alert in world.items("/alerts")] == ["expired", None]
    assert world.items("/events")[-1]["reason"] == "expired: it was not sent again; queued for ops"


def test_time_in_which_tocsin_could_not_listen_does_not_count(world, hook):
    hook.fire()
    world.set_clock(world.at("1h"))
    world.sweep("expiry")
    world.advance("1s", listening=False)
    world.advance("4m")
    world.sweep("expiry")
    assert world.count("/alerts?state=firing") == 1

    world.advance("1m")
    world.sweep("expiry")
    assert world.count("/alerts?state=firing") == 0


def test_one_bad_row_does_not_starve_the_rest(world, hook):
    [bad, *_] = hook.receipts([{"name": f"Alert{n}"} for n in range(600)])
    world.sql("UPDATE alerts SET body = '{}' WHERE id = %(id)s", id=bad["id"])
    world.advance("5m")

    world.sweep("expiry")

    assert world.sql("SELECT id FROM alerts WHERE state = 'firing'") == [(bad["id"],)]
