"""A job starts only if everything that allowed it still holds."""

from datetime import datetime, timedelta
from itertools import pairwise

import pytest

from app.reports.story import story_of
from tests.support.actions import playbook, shell
from tests.support.stored_config import spoil
from tests.support.visitor import Visitor

pytestmark = pytest.mark.usefixtures("pager")

FIX = shell("true")
CRITICAL = "event.source == 'prod' && event.severity == 'critical'"


def refusals(world, job_id=1):
    return [refusal["condition"] for refusal in world.job(job_id)["refusals"]]


def inhibit_by_node_down(world):
    cause, effect = "event.name == 'NodeDown'", "event.name == 'DiskFull'"
    world.post("/inhibitions", {"name": "node", "while_firing": cause, "inhibit": effect})


@pytest.mark.parametrize("is_rerun", [False, True])
@pytest.mark.parametrize("ending", ["resolve", "close", "expire"])
def test_however_an_alert_ends_its_approval_is_withdrawn(world, ending, is_rerun):
    hook = world.source(resolve_after="5m")
    world.job_rule(FIX, when=CRITICAL, require_approval=True)
    alert_id = hook.fire(severity="critical")["alert_id"]
    if is_rerun:
        world.post("/approvals/1/reject")
        world.post("/jobs/1/rerun")
    approval_id = world.pending_approval()["id"]

    if ending == "resolve":
        hook.resolve()
    elif ending == "close":
        world.post(f"/alerts/{alert_id}/close")
    else:
        world.advance("6m")
        world.sweep("expiry")

    assert "withdrawn" in world.post(f"/approvals/{approval_id}/approve", expect=409)["message"]
    assert world.job(approval_id)["state"] == "cancelled"


def test_a_person_can_rerun_a_job_for_an_alert_that_is_acknowledged_or_over(world, hook):
    world.job_rule(FIX)
    alert_id = hook.fire()["alert_id"]
    world.run_jobs()

    world.post("/jobs/1/rerun")
    world.post(f"/alerts/{alert_id}/acknowledge")
    world.run_jobs()
    hook.resolve()
    world.post("/jobs/1/rerun")
    world.run_jobs()

    assert world.job_states() == ["succeeded"] * 3


def test_an_approval_that_outlived_its_alert_in_an_earlier_release_cannot_be_used(world, hook):
    world.job_rule(FIX, require_approval=True)
    hook.fire()
    hook.resolve()
    world.sql("UPDATE approvals SET state = 'approved'")
    world.sql("UPDATE jobs SET state = 'queued', finished_at = NULL")

    world.run_jobs()

    assert (world.job_states(), refusals(world)) == (["cancelled"], ["alert_open"])


@pytest.mark.parametrize("in_one_batch", [False, True])
def test_a_job_that_never_started_gives_back_its_cooldown_once_a_period(world, hook, in_one_batch):
    world.job_rule(FIX, require_approval=True)
    flap = [{"name": "A", "status": "resolved"}, {"name": "A"}]

    def fire_again():
        batches = [flap] if in_one_batch else [[one] for one in flap]
        return [hook.outcomes(batch) for batch in batches][-1][-1]

    hook.fire("A")
    assert [fire_again() for _ in range(3)] == ["awaiting_approval", "cooldown", "cooldown"]
    world.advance("10m")
    assert [fire_again() for _ in range(3)] == ["awaiting_approval"] * 2 + ["cooldown"]


def test_a_job_that_ran_keeps_its_cooldown(world, hook):
    world.job_rule(FIX)
    hook.fire()
    world.run_jobs()
    hook.resolve()

    assert hook.fire()["outcome"] == "cooldown"


def test_an_alert_that_waits_gets_the_cooldown_that_is_given_back(world, hook):
    world.job_rule(FIX, cooldown="6h", require_approval=True)
    hook.fire("A")
    waiting = hook.fire("B")
    world.post("/approvals/1/reject")

    world.advance("30s")
    world.sweep("review")

    assert world.pending_approval()["alert_id"] == waiting["alert_id"]


def test_an_approval_that_is_not_used_in_time_lapses(world, hook):
    world.job_rule(FIX, require_approval=True)
    hook.fire()
    world.post("/approvals/1/approve")
    world.silence("8d", name="DiskFull")
    world.run_jobs()
    assert "silence 1 covers its alert" in world.job(1)["waiting_reason"]

    world.advance("8d")
    world.run_jobs()

    assert (world.job_states(), world.get("/approvals/1")["state"]) == (["cancelled"], "expired")
    assert refusals(world) == ["silence", "approval_in_time"]
    assert world.job(1)["waiting_reason"] is None


def test_an_approval_at_the_last_moment_leaves_time_to_start(world, hook):
    world.job_rule(FIX, require_approval=True)
    hook.fire()
    world.advance("29m59s")
    world.post("/approvals/1/approve")

    world.advance("1m")
    world.run_jobs()

    assert world.job_states() == ["succeeded"]


def test_a_cooldown_holds_between_starts_after_the_workers_were_busy(world, hook):
    world.job_rule(FIX, cooldown="10s")
    for number in range(3):
        hook.fire(f"A{number}")
        world.advance("10s")

    for _ in range(6):
        world.run_jobs()
        world.advance("5s")

    starts = [datetime.fromisoformat(job["started_at"]) for job in world.items("/jobs")]
    assert min(later - earlier for earlier, later in pairwise(starts)) >= timedelta(seconds=10)
    assert set(refusals(world, 3)) == {"cooldown"}


def test_a_cap_holds_between_starts(world, hook):
    world.job_rule(FIX, cooldown="0s", daily_cap=1)
    hook.fire("A")
    world.advance("24h")
    hook.fire("B")

    world.run_jobs()
    assert (world.job_states(), refusals(world, 2)) == (["succeeded", "queued"], ["daily_cap"])

    world.advance("24h")
    world.run_jobs()
    assert world.job_states() == ["succeeded"] * 2


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"require_approval": True}, "its rule now requires an approval"),
        ({"action": shell("true", env={"A": "b"})}, "its rule now runs something else"),
        ({"when": "event.name == 'Other'"}, "its rule no longer matches its alert"),
        ({"enabled": False}, "its rule was turned off"),
        ({"mode": "shadow"}, "its rule no longer runs jobs"),
        ({"description": "Harmless."}, None),
    ],
)
def test_a_queued_job_follows_an_edit_of_its_rule(world, hook, edit, reason):
    world.job_rule(FIX)
    hook.fire()

    world.patch("/rules/fix", edit)
    world.run_jobs()

    job = world.job(1)
    assert (job["error"], job["started_at"] is None) == (reason, reason is not None)


def test_a_queued_job_follows_an_edit_of_its_schedule(world):
    world.post("/schedules", {"name": "s", "every": "1m", "action": FIX})
    world.advance("1m")
    world.sweep("schedules")

    world.patch("/schedules/s", {"require_approval": True})
    world.run_jobs()

    assert world.job(1)["error"] == "its schedule now requires an approval"


def test_an_edit_withdraws_the_approval_of_the_old_command(world, hook):
    world.job_rule(shell("echo", "old"), require_approval=True, cooldown="1h")
    hook.fire()

    world.patch("/rules/fix", {"action": shell("echo", "new")})

    assert world.get("/approvals/1")["state"] == "withdrawn"
    world.advance("6m")
    hook.fire()
    assert world.pending_approval()["will_run"] == "echo new"


def test_a_job_does_not_start_once_its_alert_no_longer_matches(world, hook):
    world.job_rule(FIX, when=CRITICAL)
    hook.fire(severity="critical")
    world.advance("6m")
    hook.fire(severity="warning")

    world.run_jobs()

    assert world.job(1)["error"] == "its rule no longer matches its alert"


def test_an_inhibition_refuses_the_approval_and_holds_the_job(world, hook):
    inhibit_by_node_down(world)
    world.job_rule(FIX, when="event.name == 'DiskFull'", require_approval=True)
    hook.fire()
    hook.fire("NodeDown")
    assert "inhibits its alert" in world.post("/approvals/1/approve", expect=409)["message"]

    hook.resolve("NodeDown")
    world.post("/approvals/1/approve")
    hook.fire("NodeDown")
    world.run_jobs()
    assert (world.job_states(), refusals(world)) == (["queued"], ["inhibition"])

    hook.resolve("NodeDown")
    world.run_jobs()
    assert world.job_states() == ["succeeded"]


@pytest.mark.parametrize(
    ("kind", "name"), [("rule", "fix"), ("rule", "route"), ("inhibition", "node")]
)
def test_an_unreadable_rule_or_inhibition_holds_the_jobs_of_rules(world, hook, kind, name):
    inhibit_by_node_down(world)
    world.rule(channels=["pager"])
    world.job_rule(FIX)
    hook.fire()
    spoil(world, kind, name)
    world.start_job(FIX)

    world.run_jobs()
    assert world.job_states() == ["queued", "succeeded"]
    assert world.job(1)["waiting_reason"] == f"the stored {kind} {name} cannot be read"

    world.patch(f"/{kind}s/{name}", {})
    world.run_jobs()
    assert world.job_states() == ["succeeded"] * 2


def test_an_unreadable_schedule_runs_once_it_is_fixed(world):
    world.post("/schedules", {"name": "s", "every": "1m", "action": FIX})
    spoil(world, "schedule", "s")
    world.advance("1m")
    world.sweep("schedules")
    assert world.count("/jobs") == 0

    world.patch("/schedules/s", {})
    world.sweep("schedules")
    assert world.count("/jobs") == 1


def test_an_operator_can_no_more_remove_a_job_rule_than_turn_it_off(world):
    operator = world.token_for("operator")
    rules = [{"name": "fix", "when": "true", "action": FIX}]
    world.post("/config/apply", {"config": {"rules": rules}})
    notify = {"action": {"kind": "notify", "channels": ["pager"]}}

    world.patch("/rules/fix", {"enabled": False}, token=operator, expect=403)
    world.patch("/rules/fix", notify, token=operator, expect=403)
    world.delete("/rules/fix", token=operator, expect=403)
    world.post("/config/apply", {"config": {}, "prune": True}, token=operator, expect=403)


def test_over_the_hourly_limit_jobs_wait_and_one_page_goes(world, hook):
    world.restart(jobs_per_hour=2)
    for name in "ABCD":
        world.job_rule(FIX, name, f"event.name == '{name}'")
        hook.fire(name)
    world.start_job(FIX)

    for _ in range(2):
        world.run_jobs()
        world.sweep("jobs")

    assert world.job_states() == ["succeeded", "succeeded", "queued", "queued", "succeeded"]
    world.deliver()
    [page] = world.items("/alerts?source=guardrail")
    paged_at = datetime.fromisoformat(page["started_at"])
    assert (page["name"], page["told"]) == ("JobLimitReached", ["pager"])
    assert f"2 jobs an hour. Jobs waiting at {paged_at:%H:%M} UTC: 2, from C, D." in page["summary"]
    world.advance("1h")
    world.run_jobs()
    assert world.job_states() == ["succeeded"] * 5


def test_approval_pages_show_the_folder_and_the_variables(world):
    secrets = {"TOKEN": world.secret("DEPLOY", "a-secret-value")}
    action = shell("./restart", cwd="/srv/shop", env={"TARGET": "<prod>"}, secret_env=secrets)
    world.start_job(action, require_approval=True)

    console = Visitor(world).signed_in_as("responder").text("/approvals")

    for page in (world.visit(world.link_to(1))[1], console):
        for shown in (
            "/srv/shop",
            "TARGET=&lt;prod&gt;",
            "TOKEN=(the secret TOCSIN_SECRET_DEPLOY)",
        ):
            assert shown in page
        assert "a-secret-value" not in page


@pytest.mark.parametrize(("command", "name"), [("false", "JobFailed"), ("true", "FixDidNotWork")])
def test_a_fix_that_fails_reaches_the_team_of_its_alert(world, hook, receiver, command, name):
    world.channel(receiver, "db", when="event.labels.team == 'db'")
    world.job_rule(shell(command), verify_within="1m")
    hook.fire(labels={"team": "db", "rule": "the sender's", "alertname": "DiskFull"})

    world.run_jobs()
    world.advance("1m")
    world.sweep("outcomes")

    world.deliver()
    [page] = world.items("/alerts?source=job")
    assert (page["name"], page["told"]) == (name, ["db", "pager"])
    assert (page["labels"]["rule"], "alertname" in page["labels"]) == ("fix", False)


def test_inherited_labels_start_a_job_only_for_a_rule_that_asks_for_job_alerts(world, hook):
    for_team = "event.labels.team == 'db'"
    world.job_rule(shell("false"))
    world.job_rule(FIX, "for-alerts", for_team, cooldown="0s")
    world.job_rule(FIX, "for-failures", for_team, sources=["job"])
    world.job_rule(FIX, "by-name", "event.name == 'JobFailed'")
    hook.fire(labels={"team": "db"})

    world.run_jobs()

    rules = [job["rule"] for job in world.items("/jobs")]
    assert rules == ["fix", "for-alerts", "by-name", "for-failures"]


@pytest.mark.parametrize(
    ("duplicates", "state"),
    [
        ([{"severity": "warning"}], "cancelled"),
        ([{"labels": {"fix": "no"}}], "cancelled"),
        ([{"severity": "warning"}, {}], "succeeded"),
    ],
)
def test_a_duplicate_counts_as_the_alerts_latest_event(world, hook, duplicates, state):
    world.job_rule(FIX, when=f"{CRITICAL} && event.labels.fix == 'yes'")
    first = {"severity": "critical", "labels": {"fix": "yes"}}
    hook.fire(**first)
    for change in duplicates:
        assert hook.fire(**first | change)["outcome"] == "duplicate"

    world.run_jobs()

    assert world.job_states() == [state]


@pytest.mark.parametrize(
    ("edit", "state"),
    [({"path": "/srv/new"}, "withdrawn"), ({"env": {"A": "b"}}, "withdrawn"), ({}, "pending")],
)
def test_an_edit_of_a_project_withdraws_a_persons_approval(world, edit, state):
    world.post("/projects", {"name": "infra", "path": "/srv/old"})
    world.start_job(playbook(), require_approval=True)

    world.patch("/projects/infra", edit)

    assert world.get("/approvals/1")["state"] == state


def test_the_limit_alert_says_when_a_job_can_start_and_resolves_after_the_wait(world, hook):
    world.restart(jobs_per_hour=1)
    world.job_rule(FIX, cooldown="0s")
    for name in "ABC":
        hook.fire(name)
    free_at = world.at("1h")

    states = []
    for _ in range(3):
        world.run_jobs()
        world.sweep("jobs")
        states.append([alert["state"] for alert in world.items("/alerts?source=guardrail")])
        world.advance("1h")

    assert states == [["firing"], ["resolved", "firing"], ["resolved", "resolved"]]
    first = world.items("/alerts?source=guardrail")[0]
    assert f"The next can start at {free_at:%H:%M} UTC" in first["summary"]


def test_jobs_that_never_started_count_towards_the_daily_cap(world, hook):
    world.job_rule(FIX, cooldown="0s", daily_cap=2, require_approval=True)
    for _ in range(2):
        hook.fire()
        hook.resolve()

    assert hook.fire()["outcome"] == "capped"


def test_why_shows_a_verification_at_the_time_that_it_ended(world, hook):
    world.job_rule(FIX, verify_within="10m")
    alert_id = hook.fire()["alert_id"]
    world.run_jobs()
    world.advance("5m")
    hook.resolve()
    world.sweep("outcomes")

    lines = story_of(world.items(f"/alerts/{alert_id}/timeline"))

    assert [line.at for line in lines if "fix worked" in line.text] == [world.now.isoformat()]
