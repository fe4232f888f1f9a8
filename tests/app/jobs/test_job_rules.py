import pytest

from tests.support.actions import playbook, shell
from tests.support.bodies import alert, group

pytestmark = pytest.mark.usefixtures("pager")

FIX = shell("true")


def repeat(world, hook, **fields):
    """The same alert again, past the dedup window and the default cooldown."""
    world.advance("11m")
    return hook.fire(**fields)


def reason_of(event):
    return event["decisions"][0]["reason"]


def test_a_job_rule_is_guarded_by_default(world, hook):
    rule = world.job_rule(FIX)

    first, second = hook.fire("A"), hook.fire("B")

    assert (rule["cooldown"], rule["daily_cap"]) == ("10m", 10)
    assert (first["outcome"], first["reason"], second["outcome"]) == (
        "queued",
        "job 1 queued",
        "cooldown",
    )
    assert (world.job(1)["rule"], world.job(1)["alert_id"]) == ("fix", first["alert_id"])
    assert "jobs.run" in world.wake_ups


def test_a_rule_that_comes_to_run_jobs_gets_their_guardrails(world):
    world.rule(channels=["pager"])

    assert world.patch("/rules/route", {"action": FIX})["daily_cap"] == 10


def test_defining_a_command_needs_execute(world):
    operator = world.token_for("operator")
    world.job_rule(FIX)
    world.rule(channels=["pager"])

    world.post("/rules", {"name": "x", "when": "true", "action": FIX}, token=operator, expect=403)
    world.patch("/rules/fix", {"when": "true"}, token=operator, expect=403)
    world.patch("/rules/route", {"action": FIX}, token=operator, expect=403)
    assert world.get("/rules/fix", token=operator)["actions"]["configure"]["allowed"] is False


def test_a_missing_label_starts_no_job_and_explain_says_so(world, hook):
    world.job_rule(FIX, when="event.labels.env != 'dev'")
    world.job_rule(FIX, "indexed", "event.labels.env == 'prod'")

    event = hook.fire()

    assert world.count("/jobs") == 0
    for rule in world.get(f"/events/{event['id']}/explain")["rules"]:
        assert (rule["matched"], "no label or annotation env" in rule["reason"]) == (False, True)


def test_a_repeat_past_the_window_is_decided_again_but_jobs_do_not_pile_up(world):
    hook = world.source(kind="alertmanager")
    world.job_rule(FIX)
    hook.send(group(alert()))

    world.advance("11m")
    assert reason_of(hook.send(group(alert()))) == "its job 1 is still queued"
    world.run_jobs()
    world.advance("11m")
    assert hook.send(group(alert()))["outcome"] == "queued"


def test_a_job_withheld_by_its_cooldown_starts_when_that_ends(world, hook):
    world.job_rule(FIX)
    hook.fire("A")
    hook.fire("B")
    world.run_jobs()

    for _ in range(3):
        world.advance("10m")
        world.sweep("review")
        world.run_jobs()

    assert world.job_states() == ["succeeded"] * 2


@pytest.mark.parametrize("how", ["resolve", "close", "acknowledge", "delete the rule"])
def test_a_queued_job_is_cancelled_when_it_is_no_longer_wanted(world, hook, how):
    world.job_rule(FIX)
    alert_id = hook.fire()["alert_id"]

    if how == "resolve":
        hook.resolve()
    elif how == "delete the rule":
        world.delete("/rules/fix")
    else:
        world.post(f"/alerts/{alert_id}/{how}")
    world.run_jobs()

    assert world.job_states() == ["cancelled"]


def test_a_firing_and_its_resolve_in_one_batch_run_nothing(world, hook):
    world.job_rule(FIX)

    hook.receipts([{"name": "A"}, {"name": "A", "status": "resolved"}])

    assert world.job_states() == ["cancelled"]


def test_a_rule_on_resolved_runs_after_the_recovery(world, hook):
    world.job_rule(FIX, on="resolved")
    assert hook.fire()["outcome"] == "recorded"

    assert hook.resolve()["outcome"] == "queued"
    hook.resolve()
    world.run_jobs()

    assert world.job_states() == ["succeeded"]


def test_a_silence_holds_a_queued_job_but_not_a_persons(world, hook):
    world.job_rule(FIX)
    hook.fire()
    world.post("/silences", {"global": True, "confirm": True, "for": "1h"})
    world.start_job(FIX)

    world.run_jobs()
    assert world.job_states() == ["queued", "succeeded"]

    world.advance("1h")
    world.run_jobs()
    assert world.job_states() == ["succeeded"] * 2


def test_after_a_failure_only_a_person_or_a_new_episode_tries_again(world, hook):
    world.job_rule(shell("false"), when="true")
    hook.fire()
    world.run_jobs()

    blocked = reason_of(repeat(world, hook))
    assert blocked == "its job 1 failed, so it starts no more jobs for this alert"
    assert world.count("/jobs") == 1
    assert world.post("/jobs/1/rerun")["state"] == "queued"
    hook.resolve()
    assert hook.fire()["outcome"] == "queued"


def test_a_jobs_failure_can_be_silenced_by_its_rule(world, hook):
    world.job_rule(shell("false"))
    world.silence(**{"labels.rule": "fix"})
    hook.fire()

    world.run_jobs()

    assert [event["outcome"] for event in world.items("/events?source=job")] == ["silenced"]


def test_a_shadow_rule_starts_no_job(world, hook):
    world.job_rule(FIX, mode="shadow")

    event = hook.fire()

    assert (event["outcome"], reason_of(event)) == ("recorded", "shadow: would start a shell job")
    assert world.count("/jobs") == 0


def test_targets_aim_the_fix_with_a_cooldown_each_and_one_cap(world, hook):
    targets = {"web-1": ["echo", "one"], "web-2": {"argv": ["echo", "two"]}, "web-3": ["echo"]}
    world.job_rule({"kind": "shell"}, targets=targets, daily_cap=2)

    hosts = ["web-1", "web-1", "db; reboot", "web-2", "web-3"]
    events = [hook.fire(f"Down{n}", host=host) for n, host in enumerate(hosts)]

    assert [e["outcome"] for e in events] == ["queued", "cooldown", "recorded", "queued", "capped"]
    assert reason_of(events[2]) == "host db; reboot is not among its targets"
    assert [job["action"]["argv"][1] for job in world.items("/jobs")] == ["one", "two"]


@pytest.mark.parametrize(
    ("action", "more", "problem"),
    [
        ({"kind": "shell"}, {}, "Give the argv"),
        ({"kind": "shell", "argv": "systemctl restart x"}, {}, "argv: Not a valid list"),
        (shell("a\0"), {}, "NUL"),
        (shell("true", env={"TOCSIN_EVENT": "x"}), {}, "do not start with TOCSIN_"),
        (shell("true", secret_env={"A": "TOCSIN_MASTER_KEY"}), {}, "TOCSIN_SECRET_"),
        (FIX, {"targets": {"web": "restart"}}, "targets.web"),
        (FIX, {"on": "resolved", "verify_within": "5m"}, "no fix to verify"),
        (playbook(), {}, "give a limit"),
        (playbook(limit="@/etc/passwd"), {}, "host pattern"),
        (playbook(limit="web,@hosts"), {}, "host pattern"),
        (playbook(limit="web", playbook="../other.yml"), {}, "stays inside"),
        (playbook(limit="web"), {}, "infra does not exist"),
        ({"kind": "tofu-plan", "workspace": "net"}, {"targets": {"a": "b"}}, "have targets"),
        ({"kind": "notify", "channels": ["pager"]}, {"require_approval": True}, "runs a job"),
        ({"kind": "reboot"}, {}, "Must be one of"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_job_rule_is_refused_with_the_remedy(world, action, more, problem):
    assert problem in world.job_rule(action, expect=422, **more)["message"]


def test_a_fix_is_verified_by_the_senders_resolve_alone(world, hook):
    world.job_rule(FIX, verify_within="20m", cooldown="0s")
    alerts = {name: hook.fire(name)["alert_id"] for name in ("Fixed", "Stuck", "Closed", "Both")}
    world.run_jobs()
    hook.resolve("Fixed")
    for name in ("Closed", "Both"):
        world.post(f"/alerts/{alerts[name]}/close")
    hook.resolve("Both")
    assert reason_of(repeat(world, hook, name="Stuck")) == "its job 2 is still being verified"

    world.advance("10m")
    world.sweep("outcomes")
    world.sweep("outcomes")

    verdicts = [job["verification"] for job in world.items("/jobs")]
    assert verdicts == ["worked", "failed", "failed", "worked"]
    pages = world.items("/alerts?source=job")
    assert ["the fix did not work" in page["summary"] for page in pages] == [True, True]
    assert "did not fix it" in reason_of(repeat(world, hook, name="Stuck"))
    record = world.get("/rules/fix")["record"]
    assert (record["runs"], record["worked"], record["did_not_work"]) == (4, 2, 2)
