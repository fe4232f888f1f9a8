import pytest

from tests.support.bodies import alert, sample

PATH = "/api/v2/alerts"


@pytest.fixture
def hook(world, ops):
    return world.source(kind="prometheus")


def resend(world, hook, name="DiskFull", starts=None, **labels):
    [receipt] = hook.receipts([alert(name, starts=starts, ends=world.at("4m"), **labels)])
    return receipt


def test_it_posts_under_the_hooks_path_or_with_a_header(world, hook):
    body = sample("prometheus/firing.json")
    bearer = {"Authorization": f"Bearer {hook.path.removeprefix('/hook/')}"}

    assert hook.raw(body, suffix=PATH)[0] == 200
    assert world.send("POST", f"/hook{PATH}", body, bearer)[0] == 200
    assert world.items("/alerts")[0]["fingerprint"] == "2db588900041e3ba"
    assert world.source("wrong-kind").raw(body, suffix=PATH)[0] == 400


def test_a_resend_inside_the_window_renews_the_alert_and_writes_no_row(world, hook):
    first = resend(world, hook)
    for _ in range(4):
        world.advance("1m")
        assert resend(world, hook) == {"id": first["id"], "outcome": "duplicate"}
        world.sweep("expiry")

    [stored] = world.items("/alerts")
    assert (stored["repeats"], stored["expires_at"]) == (4, world.at("4m").isoformat())
    assert world.count("/events") == 1
    world.advance("1m")
    assert resend(world, hook)["outcome"] == "recorded"
    assert world.queued() == ["fired"]


def test_silenced_resends_write_one_row_and_the_next_after_it_pages(world, hook):
    world.silence("3m", name="DiskFull")
    for _ in range(3):
        assert resend(world, hook)["outcome"] == "silenced"
        world.advance("1m")

    assert world.count("/events") == 1
    assert resend(world, hook)["outcome"] == "notified"


def test_an_alert_expires_at_its_end_and_a_later_resend_reopens_it(world, hook):
    began = world.now
    resend(world, hook, starts=began)
    hook.receipts([{"labels": {"alertname": "NoEnd"}}])
    world.advance("4m")
    world.sweep("expiry")
    assert [stored["ending"] for stored in world.items("/alerts")] == ["expired", None]

    assert resend(world, hook, starts=began)["outcome"] == "notified"
    world.advance("1m")
    world.sweep("expiry")
    assert [stored["ending"] for stored in world.items("/alerts")] == ["expired", "expired", None]


def test_a_pair_of_replicas_makes_one_alert(world, hook):
    resolved = alert(starts=world.at("-1h"), ends=world.at("-20s"), prometheus_replica="a")
    resend(world, hook, starts=world.at("-1h"), prometheus_replica="a")
    assert (
        resend(world, hook, starts=world.at("-59m"), prometheus_replica="b")["outcome"]
        == "duplicate"
    )

    assert hook.outcomes([resolved]) == ["notified"]
    assert (
        resend(world, hook, starts=world.at("-59m"), prometheus_replica="b")["outcome"] == "stale"
    )
    assert hook.outcomes([resolved] * 3) == ["duplicate"] * 3

    assert world.queued() == ["fired", "resolved"]
    assert world.count("/events") == 3


def test_replicas_that_disagree_do_not_make_it_flap(world, hook):
    began = world.at("-1h")
    resolved = alert(starts=began, ends=world.at("-20s"), prometheus_replica="a")
    resend(world, hook, starts=began, prometheus_replica="a")
    for _ in range(15):
        hook.receipts([resolved])
        resend(world, hook, starts=began, prometheus_replica="b")
        world.advance("1m")

    assert world.queued() == ["fired", "resolved", "fired"]


def test_the_ignored_labels_can_be_chosen(world, ops):
    hook = world.source(kind="prometheus", ignore_labels=["replica"])

    outcomes = [resend(world, hook, replica=replica)["outcome"] for replica in "ab"]

    assert outcomes == ["notified", "duplicate"]
