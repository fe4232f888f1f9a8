import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.actions import shell

LABELS = {"service": "nginx"}


@pytest.fixture
def gated(world, hook, pager):
    """An alert whose fix is waiting for approval 1."""
    when = "event.status == 'firing' && event.labels.service == 'nginx'"
    world.job_rule(shell("echo", "restart <nginx>"), when=when, require_approval=True)
    return hook.fire("NginxDown", host="web-01", labels=LABELS, summary="<script>alert(1)</script>")


def resolve(hook, **fields):
    return hook.resolve("NginxDown", host="web-01", **fields)


def states(world):
    return world.get("/approvals/1")["state"], world.job(1)["state"]


def test_a_gated_job_waits_and_its_notice_names_nothing(world, receiver, gated):
    world.run_jobs()
    world.deliver()

    assert gated["reason"] == f"approval 1 pending, expires {world.at('30m'):%H:%M}"
    assert states(world) == ("pending", "awaiting_approval")
    [notice] = receiver.accepted
    assert notice.body.keys() == {"version", "event", "approval", "installation", "sentAt"}
    assert notice.body["approval"] == {
        "pending": 1,
        "expiresAt": f"{world.at('30m'):%Y-%m-%dT%H:%M:%SZ}",
        "url": world.link_to(1),
    }


@pytest.mark.parametrize("state", ["approved", "rejected", "expired", "withdrawn"])
def test_an_events_reason_says_what_became_of_its_approval(world, hook, gated, state):
    match state:
        case "approved":
            world.post("/approvals/1/approve")
        case "rejected":
            world.post("/approvals/1/reject")
        case "expired":
            world.advance("30m")
        case "withdrawn":
            resolve(hook)

    [event] = world.items("/events?outcome=awaiting_approval")
    assert event["reason"] == event["decisions"][0]["reason"] == f"approval 1 {state}"


def test_links_go_only_to_channels_that_take_approvals(world, receiver, hook):
    world.channel(receiver)
    rule = world.job_rule(shell("true"), require_approval=True)

    hook.fire()

    assert world.queued() == ["fired"]
    assert "no channel gets them" in rule["warnings"][0]
    assert "TOCSIN_PUBLIC_URL" in world.get("/status")["warnings"][-1]


def test_the_page_shows_why_and_what_as_text_and_a_get_decides_nothing(world, gated):
    status, page = world.visit(world.link_to(1))

    assert status == 200
    for shown in ("NginxDown", "web-01", "fix", "restart &lt;nginx&gt;", "&lt;script&gt;alert"):
        assert shown in page
    assert 'data-seconds="1800"' in page
    assert states(world) == ("pending", "awaiting_approval")


def test_approving_by_link_runs_the_job_and_audits_the_decider(world, gated):
    world.peer = "192.0.2.9"

    status, page = world.visit(world.link_to(1), "approve", name="on call")
    world.run_jobs()

    assert (status, "will start now" in page) == (200, True)
    assert states(world) == ("approved", "succeeded")
    entry = world.items("/audit")[-1]
    assert (entry["action"], entry["actor"]) == ("approval.approve", "(approval link)")
    assert entry["details"] == {"address": "192.0.2.9", "claimed_name": "on call"}


def test_a_used_link_is_a_notice_that_changes_and_reveals_nothing(world, hook, gated):
    link = world.link_to(1)
    world.visit(link, "reject")

    for status, page in (world.visit(link), world.visit(link, "approve")):
        assert (status, "already rejected" in page, "web-01" in page) == (200, True, False)
    world.post("/approvals/1/approve", expect=409)
    world.advance("11m")
    again = hook.fire("NginxDown", host="web-01", labels=LABELS)
    assert "was rejected by (approval link), so it starts no more jobs" in json.dumps(again)
    assert world.job_states() == ["cancelled"]


def test_a_link_fits_only_its_own_job_and_is_never_stored(world, hook, gated):
    world.deliver()
    other = world.start_job(shell("true"), require_approval=True)
    link = world.link_to(1)
    hook.fire("Pasted", summary=link)

    for forged in (
        link.replace("/1/", f"/{other}/"),
        link[:-2],
        link.replace("/1/", "/99/"),
        link + "é",
    ):
        assert world.visit(forged, "approve")[0] == 404
    assert world.visit(link, "maybe")[0] == 400
    assert link.rpartition("/")[2] not in world.dump()
    world.restart(master_key="whoever took the dump")
    assert world.visit(link, "approve")[0] == 404


def test_twenty_simultaneous_approvals_start_one_job(world, gated):
    def approve(_):
        headers = {"Authorization": f"Bearer {world.token}"}
        return world.send("POST", "/api/v1/approvals/1/approve", b"", headers)[0]

    with ThreadPoolExecutor(20) as pool:
        statuses = sorted(pool.map(approve, range(20)))
    world.run_jobs()

    assert statuses == [200] + [409] * 19
    assert (world.job_states(), world.count("/audit?action=approval.approve")) == (["succeeded"], 1)


def test_an_expired_approval_is_refused_with_no_sweep_running(world, gated):
    world.advance("30m")

    assert "expired" in world.post("/approvals/1/approve", expect=409)["message"]
    status, page = world.visit(world.link_to(1), "approve")
    assert (status, "expired" in page) == (200, True)
    world.run_jobs()
    assert (states(world), world.count("/approvals?state=pending")) == (
        ("expired", "awaiting_approval"),
        0,
    )

    world.sweep("jobs")
    assert states(world) == ("expired", "cancelled")
    assert world.count("/deliveries?state=dropped") == 1


def test_one_reminder_goes_at_half_the_time_with_the_same_link(world, receiver, gated):
    for wait, notices in (("14m", 1), ("1m", 2), ("10m", 2)):
        world.advance(wait)
        world.sweep("jobs")
        world.deliver()
        assert len(receiver.accepted) == notices

    assert len({notice.body["approval"]["url"] for notice in receiver.accepted}) == 1


def test_a_repeat_asks_no_second_time_until_the_first_has_expired(world, hook, gated):
    world.advance("11m")
    assert hook.fire("NginxDown", host="web-01", labels=LABELS)["reason"] == gated["reason"]

    world.advance("20m")
    assert hook.fire("NginxDown", host="web-01", labels=LABELS)["reason"].startswith("approval 2")


def test_a_true_resolve_withdraws_it_even_under_a_silence(world, hook, gated):
    world.silence(host="web-01")

    assert "withdrew approval 1" in resolve(hook, labels=LABELS)["reason"]
    assert states(world) == ("withdrawn", "cancelled")


def test_a_resolve_withdraws_it_without_repeating_what_the_rule_reads(world, hook, gated):
    resolve(world.source("other"), labels=LABELS)
    assert states(world) == ("pending", "awaiting_approval")

    resolve(hook)
    assert states(world) == ("withdrawn", "cancelled")


def test_a_resolve_also_stops_an_approved_job_that_has_not_started(world, hook, gated):
    world.post("/approvals/1/approve")

    resolve(hook, labels=LABELS)
    world.run_jobs()

    assert states(world) == ("approved", "cancelled")


def test_closing_withdraws_it_and_acknowledging_does_not(world, gated):
    world.post(f"/alerts/{gated['alert_id']}/acknowledge")
    assert states(world) == ("pending", "awaiting_approval")

    world.post(f"/alerts/{gated['alert_id']}/close")
    assert states(world) == ("withdrawn", "cancelled")


def test_a_silence_refuses_approving_without_spending_the_approval(world, gated):
    silence = world.silence(host="web-01")

    assert "Silence 1 covers" in world.post("/approvals/1/approve", expect=409)["message"]
    world.delete(f"/silences/{silence['id']}")
    assert world.post("/approvals/1/approve")["state"] == "approved"


def test_running_a_gated_job_again_asks_again(world, gated):
    world.post("/approvals/1/reject")

    assert world.post("/jobs/1/rerun")["state"] == "awaiting_approval"


def test_a_gated_job_that_is_somehow_queued_still_does_not_start(world, gated):
    world.sql("UPDATE jobs SET state = 'queued'")

    world.run_jobs()

    assert world.job(1)["started_at"] is None


@pytest.mark.parametrize(
    ("damage", "repaired"),
    [
        ("SELECT 1", "awaiting_approval"),
        ("UPDATE approvals SET state = 'approved'", "queued"),
        ("UPDATE approvals SET state = 'rejected'", "cancelled"),
        ("DELETE FROM approvals", "interrupted"),
    ],
)
def test_the_sweep_repairs_every_stranded_state(world, gated, damage, repaired):
    world.sql(damage)

    world.sweep("jobs")
    world.sweep("jobs")

    assert world.job_states() == [repaired]
