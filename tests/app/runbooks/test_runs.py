import pytest

from app.jobs.leasing import claim_job, finish_job
from app.jobs.running.execution import Findings
from app.jobs.worker import run_next_job
from app.reports.story import story_of
from tests.support.runbooks import WEB, define, last_run, say, states, step

pytestmark = pytest.mark.usefixtures("pager")

WAIT = {"name": "settle", "kind": "wait", "for": "1m"}
CHECK = {"name": "check", "kind": "wait", "until": "resolved", "timeout": "2m"}


def settle(world):
    for _ in range(3):
        world.sweep("jobs")
        world.run_jobs()


def test_steps_run_in_order_with_the_alerts_values_and_spend_one_budget(world, hook):
    steps = [say("look", "at {{ deployment }}"), say("fix", "{{ namespace }}/{{deployment}}")]
    define(world, steps, daily_cap=1)
    hook.fire(labels=WEB)

    world.run_jobs()

    run = last_run(world)
    assert (run["state"], run["params"], run["holds_key"]) == ("succeeded", WEB, False)
    look, fix = (world.job_output(one["job_id"]) for one in run["steps"])
    assert "at web" in look and "shop/web" in fix
    assert world.sql("SELECT max(number) AS n FROM rule_fires")[0].n == 1


def test_cooldown_is_for_each_set_of_values_and_the_cap_is_for_the_rule(world, hook):
    define(world, [say("fix")], daily_cap=2)
    for number, name in enumerate(["web", "web", "api", "db"]):
        hook.fire(name=f"A{number}", labels={**WEB, "deployment": name})
    world.run_jobs()

    runs = world.get("/runs?runbook=restart")["items"]
    assert [(one["params"]["deployment"], one["state"]) for one in runs] == [
        ("api", "succeeded"),
        ("web", "succeeded"),
    ]


def test_runs_with_the_same_values_do_not_overlap(world, hook):
    define(world, [say("fix"), WAIT], cooldown=None)
    for name in ("A", "B"):
        hook.fire(name=name, labels=WEB)
    settle(world)
    assert last_run(world)["waiting_reason"] == "job 1 may still be running the same thing"
    world.advance("1m")
    settle(world)
    assert states(world) == ["succeeded", "waiting"]


def test_a_value_that_does_not_fit_runs_nothing_and_says_why(world, hook):
    define(world, [say("fix")])
    hook.fire(labels={**WEB, "namespace": "kube-system"})

    assert world.job_states() == []
    reason = world.get("/events")["items"][0]["reason"]
    assert 'parameter namespace is "kube-system", which is not among its allowed values' in reason


def test_a_failure_runs_its_handlers_and_always_steps_and_raises_one_alert(world, hook):
    steps = [
        say("look", on_failure=[say("unneeded")]),
        step("fix", "false", on_failure=[step("undo", "false"), say("tell")]),
        say("next"),
        say("tidy", always=True),
    ]
    define(world, steps, when="true", cooldown=None)
    hook.fire(labels=WEB)
    for _ in range(2):
        settle(world)
        world.sweep("outcomes")

    assert states(world) == [
        *("succeeded", "skipped"),
        *("failed", "failed", "succeeded"),
        *("skipped", "succeeded"),
    ]
    assert last_run(world)["error"].startswith("step fix failed")
    assert [one["name"] for one in world.get("/alerts")["items"]].count("JobFailed") == 1
    assert len(world.get("/runs")["items"]) == 1


def test_when_the_alert_ends_only_always_steps_are_left(world, hook):
    steps = [say("look"), say("fix", require_approval=True), say("more"), say("tidy", always=True)]
    define(world, steps)
    hook.fire(labels=WEB)
    world.run_jobs()
    hook.resolve(labels=WEB)
    settle(world)

    assert states(world) == ["succeeded", "skipped", "skipped", "succeeded"]
    assert world.get("/approvals")["items"][0]["state"] == "withdrawn"


@pytest.mark.parametrize(("resolves", "ending"), [(True, "succeeded"), (False, "failed")])
def test_a_wait_for_the_resolve_checks_the_fix(world, hook, resolves, ending):
    define(world, [say("never", when="event.host == 'other'"), say("fix"), CHECK])
    hook.fire(labels=WEB)
    settle(world)
    assert states(world) == ["skipped", "succeeded", "waiting"]
    if resolves:
        hook.resolve(labels=WEB)
    world.advance("2m")
    settle(world)

    assert last_run(world)["state"] == ending
    timeline = world.get("/alerts/1/timeline")["items"]
    lines = [line.text for line in story_of(timeline[::-1])]
    assert "step never of run 1: its condition does not match" in lines
    assert "step check of run 1: wait up to 2m for the alert to resolve" in lines


def test_an_approval_shows_the_exact_command_and_outlasts_an_acknowledgement(world, hook):
    define(world, [say("fix", "{{ deployment }}", require_approval=True), say("after")])
    hook.fire(labels=WEB)
    world.run_jobs()
    world.post("/alerts/1/acknowledge", {})
    settle(world)
    [approval] = world.get("/approvals")["items"]
    assert approval["will_run"] == "echo web"

    world.post(f"/approvals/{approval['id']}/approve")
    world.run_jobs()

    assert states(world) == ["succeeded", "succeeded"]


def test_a_rules_approval_shows_every_step(world, hook):
    define(
        world,
        [say("fix", "{{ deployment }}", env={"NS": "{{ namespace }}"})],
        require_approval=True,
    )
    hook.fire(labels=WEB)
    settle(world)
    assert states(world) == ["pending"]
    assert world.get("/approvals/1")["will_run"].splitlines()[1:] == ["fix: NS=shop echo web"]
    world.post("/approvals/1/approve")
    world.run_jobs()
    assert states(world) == ["succeeded"]


STOPS = {
    "its rule was turned off": lambda world: world.patch("/rules/mend", {"enabled": False}),
    "its rule was deleted": lambda world: world.delete("/rules/mend"),
    "its runbook was changed": lambda world: world.patch("/runbooks/restart", {"steps": [WAIT]}),
    "its alert was acknowledged": lambda world: world.post("/alerts/1/acknowledge", {}),
    "cancelled by": lambda world: world.post("/runs/1/cancel"),
}


@pytest.mark.parametrize("is_queued", [False, True])
@pytest.mark.parametrize("reason", STOPS)
def test_a_run_is_stopped_between_steps(world, hook, reason, is_queued):
    define(world, [WAIT, say("fix"), say("tidy", always=True)])
    hook.fire(labels=WEB)
    world.run_jobs()
    world.advance("1m")
    if is_queued:
        world.sweep("jobs")
    STOPS[reason](world)
    world.run_jobs()
    settle(world)

    run = last_run(world)
    assert run["state"] == "cancelled" and reason in run["error"]
    started = [one["name"] for one in run["steps"][1:] if one["started_at"]]
    assert started == (["tidy"] if "acknowledged" in reason else [])


@pytest.mark.parametrize("path", ["/pause", "/silences"])
def test_a_pause_or_a_silence_holds_the_next_step(world, hook, path):
    define(world, [say("look"), say("fix")])
    hook.fire(labels=WEB)
    for _ in range(2):
        run_next_job(world.runtime)
    matchers = {"matchers": [{"field": "labels.deployment", "value": "web"}]}
    world.post(path, {"for": "5m"} if path == "/pause" else {"for": "5m", **matchers})
    settle(world)
    assert states(world) == ["succeeded", "queued"]
    world.advance("5m")
    settle(world)
    assert states(world) == ["succeeded", "succeeded"]


def test_a_run_goes_on_after_a_kill_and_no_step_starts_twice(world, hook):
    define(world, [say("look"), say("fix"), say("more"), say("tidy", always=True)])
    hook.fire(labels=WEB)
    # Killed after it claimed the run, then after a step ended, and then inside a step.
    world.runtime.run(claim_job)
    world.sweep("jobs")
    look = world.runtime.run(claim_job)
    world.runtime.run(lambda work: finish_job(work, look, Findings(), None))
    world.sweep("jobs")
    assert world.runtime.run(claim_job).step == "fix"
    world.advance("5m")
    settle(world)

    assert states(world) == ["succeeded", "interrupted", "skipped", "succeeded"]
    assert [job["step"] for job in world.get("/jobs")["items"]] == ["tidy", "fix", "look", None]
    world.post("/jobs/3/rerun", expect=409)


def test_a_responder_starts_it_only_through_a_rule_and_within_its_guardrails(world, hook):
    hook.fire(labels=WEB)
    hook.fire(name="Other", labels=WEB)
    define(world, [say("fix")], when="event.name != 'Other'")
    responder, path = world.token_for("responder"), "/runbooks/restart/run"

    world.post(path, {"alert_id": 2}, token=responder, expect=403)
    world.post(path, {"alert_id": 1, "skip_rule": True}, token=responder, expect=403)
    world.post(path, {"alert_id": 1}, token=world.token_for("viewer"), expect=403)
    assert world.post(path, {"alert_id": 1}, token=responder)["rule"] == "mend"
    assert "not ended" in str(world.post(path, {"alert_id": 1}, token=responder, expect=409))
    world.run_jobs()
    assert "cooldown" in str(world.post(path, {"alert_id": 1}, token=responder, expect=409))
    world.advance("10m")
    world.post("/pause", {"for": "1h"})
    assert "paused" in str(world.post(path, {"alert_id": 1}, token=responder, expect=409))

    assert world.post(path, {"alert_id": 2})["rule"] is None
    world.run_jobs()
    assert [one["state"] for one in world.get("/runs")["items"]] == ["succeeded"] * 2


def test_an_alert_takes_events_during_a_run_that_has_no_rule(world, hook):
    hook.fire()
    world.post("/runbooks", {"name": "watch", "steps": [say("look"), CHECK]})
    world.post("/runbooks/watch/run", {"alert_id": 1})
    world.run_jobs()

    hook.fire()
    world.post("/alerts/1/acknowledge", {})
    hook.resolve()
    settle(world)

    assert states(world) == ["succeeded", "succeeded"]


@pytest.mark.parametrize("needs_approval", [False, True])
def test_an_acknowledgement_does_not_stop_the_tidying_up(world, hook, needs_approval):
    fix = say("fix", require_approval=needs_approval)
    define(world, [say("drain"), WAIT, fix, say("undrain", always=True)])
    hook.fire(labels=WEB)
    world.run_jobs()
    world.post("/alerts/1/acknowledge", {})
    world.advance("1m")
    settle(world)
    for approval in world.items("/approvals?state=pending"):
        world.post(f"/approvals/{approval['id']}/reject")
    settle(world)

    assert states(world) == ["succeeded", "succeeded", "cancelled", "succeeded"]
