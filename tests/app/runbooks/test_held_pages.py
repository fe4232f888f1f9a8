"""Judged by what reaches a pager, a chat and people's phones."""

import pytest

from app.jobs.leasing import claim_job, finish_job
from app.jobs.running.execution import Findings
from app.jobs.worker import run_next_job
from app.watch.monitors.catalogue.delivery import CRITICAL_UNDELIVERED
from tests.support.paging import STEPS, set_up_paging
from tests.support.runbooks import WEB, define, say, step

FIX = [say("look", "3 pods crash", attach=True), say("restart")]
BROKEN = [FIX[0], step("restart", "false")]
API = {**WEB, "deployment": "api"}


@pytest.fixture(autouse=True)
def _on_call(world, receiver):
    set_up_paging(world, receiver)
    world.post("/escalations", {"name": "db", "when": "event.source == 'prod'", "steps": STEPS})
    key, url = world.secret("KEY", "k" * 32), world.secret("URL", f"{receiver.url}/chat")
    pager = {"kind": "pagerduty", "url": f"{receiver.url}/pager", "routing_key_ref": key}
    only_prod = {"when": "event.source == 'prod'"}
    world.post("/channels", {"name": "pager", "min_severity": "warning", **pager, **only_prod})
    chat = {"kind": "discord", "url_ref": url, "group_by": None}
    world.post("/channels", {"name": "chat", **chat, **only_prod})


def fire(hook, labels=WEB, severity="critical", **more):
    return hook.fire(severity=severity, labels=labels, instance=labels["deployment"], **more)


def resolve(hook, labels=WEB):
    return fire(hook, labels, status="resolved")


def wait(world, duration="0s"):
    """Long enough for a few messages of each channel."""
    for pause in (duration, "2s", "2s", "2s"):
        world.advance(pause)
        world.sweep("escalation")
        world.deliver()


def got(receiver, path):
    bodies = (one.raw.decode() for one in receiver.accepted if one.path.startswith(path))
    return [body.replace("\\\\", "") for body in bodies]


def woken(receiver):
    return sorted(one.path[1:] for one in receiver.accepted if "/chat" not in one.path)


def test_a_fix_wakes_no_one_and_chat_hears_what_was_done(world, hook, receiver):
    topic = {"kind": "ntfy", "url": f"{receiver.url}/ntfy", "topic": "ops"}
    world.post("/channels", {"name": "phones", **topic})
    define(world, FIX, hold_pages=True)
    fired = fire(hook)
    assert fired["reason"].startswith("pages wait for runbook restart until 02:05")
    world.run_jobs()
    wait(world, "1m")
    resolve(hook)
    wait(world)
    wait(world, "20m")
    assert woken(receiver) == []
    firing, evidence, resolved = got(receiver, "/chat")
    assert "Tocsin tries runbook restart before it pages anyone" in firing
    assert "3 pods crash" in evidence
    assert "No one was paged" in resolved and "look succeeded, restart succeeded" in resolved
    assert world.items("/deliveries?state=pending") == []


def test_the_page_leaves_at_its_time_with_only_a_delivery_worker(world, hook, receiver):
    define(world, FIX, hold_pages=True)
    fire(hook)
    world.advance("299s")
    world.deliver()
    assert woken(receiver) == []
    assert world.get("/status")["deliveries_pending"] == 0
    world.advance("2s")
    world.deliver()
    assert woken(receiver) == ["pager", "push"]
    assert (
        "This page waited for runbook restart, but the time ran out." in got(receiver, "/pager")[0]
    )


@pytest.mark.parametrize(
    ("steps", "rule", "words"),
    [
        (BROKEN, {}, "step restart failed"),
        ([FIX[0], say("restart", require_approval=True)], {}, "step restart needed an approval"),
        (FIX, {"require_approval": True}, "did not wait for runbook restart: approval"),
        (FIX, {"mode": "shadow"}, "DiskFull"),
    ],
)
def test_a_setback_pages_at_once(world, hook, receiver, steps, rule, words):
    define(world, steps, hold_pages=True, **rule)
    fire(hook)
    world.run_jobs()
    wait(world)
    assert woken(receiver) == ["pager", "push"]
    assert words in got(receiver, "/pager")[0]


def test_the_page_has_what_was_tried_and_the_evidence(world, hook, receiver):
    define(world, BROKEN, hold_pages=True)
    fire(hook)
    world.run_jobs()
    wait(world)
    for path in ("/pager", "/push"):
        [page] = got(receiver, path)
        assert "look succeeded" in page and "restart failed" in page and "3 pods crash" in page


def test_a_pause_pages_at_once(world, hook, receiver):
    define(world, FIX, hold_pages=True)
    world.post("/pause", {"for": "1h"})
    fire(hook)
    world.run_jobs()
    world.sweep("jobs")
    wait(world)
    assert "was withheld" in got(receiver, "/pager")[0]


def test_a_parameter_that_does_not_fit_pages_at_once(world, hook, receiver):
    define(world, FIX, hold_pages=True)
    fire(hook, {**WEB, "namespace": "bank"})
    wait(world)
    assert "did not run" in got(receiver, "/pager")[0]


def test_a_return_within_the_cooldown_pages_at_once(world, hook, receiver):
    define(world, FIX, hold_pages=True)
    fire(hook)
    world.run_jobs()
    resolve(hook)
    wait(world, "1m")
    fire(hook)
    wait(world)
    assert woken(receiver) == ["pager", "push"]
    assert "cooldown" in got(receiver, "/pager")[0]


def test_a_flapping_alert_is_not_held(world, hook, receiver):
    define(world, FIX, hold_pages=True, cooldown="0")
    for _ in range(2):
        fire(hook)
        world.run_jobs()
        resolve(hook)
        wait(world, "1m")
    assert woken(receiver) == []
    fire(hook)
    wait(world)
    assert woken(receiver) == ["pager", "push"]


def test_a_rise_pages_at_once(world, hook, receiver):
    define(world, FIX, hold_pages=True)
    fire(hook, severity="warning")
    wait(world)
    assert "the severity rose to critical" in fire(hook)["reason"]
    wait(world)
    assert set(woken(receiver)) == {"pager", "push"}


def test_repeats_and_a_second_rule_never_extend_the_bound(world, hook, receiver):
    define(world, FIX, hold_pages=True, hold_for="10m", cooldown="0")
    action = {"kind": "runbook", "runbook": "restart"}
    world.job_rule(action, "slow", hold_pages=True, hold_for="30m")
    world.patch("/sources/prod", {"dedup_window": "1m"})
    for _ in range(3):
        fire(hook)
        world.run_jobs()
        wait(world, "3m")
    assert woken(receiver) == []
    wait(world, "1m")
    assert set(woken(receiver)) == {"pager", "push"}


@pytest.mark.parametrize("is_cut_short", [False, True])
def test_escalation_counts_from_the_end_of_the_hold(world, hook, receiver, is_cut_short):
    define(world, BROKEN, hold_pages=True, hold_for="30m")
    fire(hook)
    wait(world, "12m")
    assert woken(receiver) == []
    if is_cut_short:
        world.run_jobs()
    wait(world, "0s" if is_cut_short else "18m")
    wait(world, "4m")
    assert woken(receiver) == ["pager", "push"]
    wait(world, "1m")
    assert woken(receiver) == ["pager", "push", "text"]
    wait(world, "5m")
    assert '"p2"' in got(receiver, "/push")[1]


def test_others_of_its_group_and_its_person_go_without_it(world, hook, receiver):
    world.patch("/channels/pager", {"group_by": ["name"], "group_wait": "1s"})
    define(world, FIX, hold_pages=True, when="event.labels.deployment == 'web'")
    held = fire(hook)["alert_id"]
    fire(hook, API)
    wait(world)
    assert woken(receiver) == ["pager", "push"]
    statuses = {
        one["channel"]: one["status"] for one in world.get(f"/alerts/{held}")["notifications"]
    }
    assert statuses == {"chat": "delivered", "pager": "queued", "push": "queued"}
    resolve(hook, API)
    resolve(hook)
    wait(world, "2m")
    assert ['"resolve"' in one for one in got(receiver, "/pager")] == [False, True]


def test_a_held_page_does_not_look_stuck(world, hook):
    define(world, FIX, hold_pages=True, hold_for="30m")
    fire(hook)
    wait(world)
    world.evaluate("outbox-backed-up", after="14m")
    assert world.evaluate("outbox-backed-up", after="14m") == []
    # Once it is due and no worker takes it, it is stuck.
    world.evaluate("outbox-backed-up", after="14m")
    assert world.evaluate("outbox-backed-up", after="14m") != []


def test_a_held_page_is_not_reported_as_undelivered(world, hook):
    world.delete("/channels/chat")
    define(world, FIX, hold_pages=True, hold_for="30m")
    fire(hook)
    world.evaluate(CRITICAL_UNDELIVERED, after="14m")
    assert world.evaluate(CRITICAL_UNDELIVERED, after="14m") == []


def test_turning_the_channel_off_and_on_keeps_the_hold(world, hook, receiver):
    define(world, FIX, hold_pages=True)
    fire(hook)
    for enabled in (False, True):
        world.patch("/channels/pager", {"enabled": enabled})
        world.sweep("outbox")
    wait(world)
    assert woken(receiver) == []
    wait(world, "5m")
    assert woken(receiver) == ["pager", "push"]


def test_an_acknowledgement_keeps_the_pages_back_while_it_lasts(world, hook, receiver):
    define(world, FIX, hold_pages=True)
    alert_id = fire(hook)["alert_id"]
    world.post(f"/alerts/{alert_id}/acknowledge")
    wait(world, "20m")
    assert woken(receiver) == []
    world.post(f"/alerts/{alert_id}/unacknowledge")
    world.sweep("outbox")
    wait(world)
    assert set(woken(receiver)) == {"pager", "push"}
    assert "and then for admin, whose acknowledgement has ended." in got(receiver, "/pager")[0]


def test_evidence_delays_no_page_and_wakes_no_one_again(world, hook, receiver, cli):
    lines = "seq 500; printf '\\033[31m<b>@everyone\\033[0m\\n'"
    define(world, [step("look", "sh", "-c", lines, attach=True), say("quiet", "unshown")])
    alert_id = fire(hook)["alert_id"]
    wait(world)
    assert woken(receiver) == ["pager", "push"]
    world.run_jobs()
    wait(world)
    assert woken(receiver) == ["pager", "push"]
    [evidence] = world.get(f"/alerts/{alert_id}")["evidence"]
    assert evidence["text"].startswith("…482\n") and evidence["text"].endswith("\n<b>@everyone")
    [_, update] = got(receiver, "/chat")
    assert "500" in update and "@everyone" not in update
    assert "\n  500\n" in cli(f"alerts show {alert_id}")


def test_evidence_is_redacted(world, hook):
    secret_env = {"KEY": world.secret("DB", "a-password-of-the-database")}
    define(world, [step("look", "sh", "-c", "echo is $KEY", attach=True, secret_env=secret_env)])
    alert_id = fire(hook)["alert_id"]
    world.run_jobs()
    [evidence] = world.get(f"/alerts/{alert_id}")["evidence"]
    assert evidence["text"].endswith("is [redacted]") and "password-of" not in world.dump()


def test_a_step_after_the_resolve_still_attaches(world, hook):
    steps = [{"name": "calm", "kind": "wait", "for": "1m"}, say("after", attach=True, always=True)]
    define(world, steps, hold_pages=True)
    alert_id = fire(hook)["alert_id"]
    world.run_jobs()
    resolve(hook)
    world.sweep("jobs")
    world.run_jobs()
    assert world.get(f"/alerts/{alert_id}")["evidence"][0]["text"].endswith("\nafter")


def test_why_tells_of_the_hold_and_its_end(world, hook, cli):
    define(world, FIX, hold_pages=True)
    alert_id = fire(hook)["alert_id"]
    assert "held for a runbook, until 02:05:00 UTC" in cli(f"why {alert_id}")
    wait(world, "5m")
    assert "pages no longer wait for runbook restart: the time ran out" in cli(f"why {alert_id}")


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"hold_pages": True, "hold_for": "31m"}, "30m"),
        ({"hold_for": "1m"}, "Set hold_pages too"),
        ({"hold_pages": True, "on": "resolved"}, "no pages to hold"),
        ({"hold_pages": True, "action": {"kind": "shell", "argv": ["true"]}}, "runs a runbook"),
    ],
)
def test_a_hold_that_makes_no_sense_is_refused(world, rule, words):
    define(world, FIX)
    assert words in str(world.patch("/rules/mend", rule, expect=422))


def test_a_backtest_counts_the_pages_that_a_hold_saves_or_delays(world, hook):
    define(world, FIX)
    fire(hook)
    fire(hook, API)
    world.run_jobs()
    wait(world, "1m")
    resolve(hook)
    wait(world, "6m")
    action = {"kind": "runbook", "runbook": "restart"}
    config = {"rules": [{"name": "mend", "when": "true", "action": action, "hold_pages": True}]}
    report = world.post("/config/backtest", {"config": config, "since": "1h"})
    [pager] = (one for one in report["by_channel"] if one["channel"] == "pager")
    assert (pager["lost"], pager["delayed"], pager["after"]) == (1, 1, 1)


NOT_FOR_WEB = say("restart", when="event.labels.deployment == 'api'")
CHECK = {"name": "check", "kind": "wait", "until": "resolved", "on_failure": [say("undo")]}


@pytest.mark.parametrize("steps", [[NOT_FOR_WEB], [NOT_FOR_WEB, CHECK]])
def test_a_run_that_skips_all_its_work_pages_at_once(world, hook, receiver, steps):
    define(world, steps, hold_pages=True)
    fire(hook)
    world.run_jobs()
    wait(world)
    assert woken(receiver) == ["pager", "push"]
    assert "but it had no step to run for this alert." in got(receiver, "/pager")[0]
    assert "Tried" not in got(receiver, "/pager")[0]


@pytest.mark.parametrize("steps", [[NOT_FOR_WEB, say("other")], [say("other"), NOT_FOR_WEB]])
def test_one_skipped_step_keeps_the_hold(world, hook, receiver, steps):
    define(world, steps, hold_pages=True)
    fire(hook)
    world.run_jobs()
    wait(world)
    assert woken(receiver) == []


def test_a_step_that_still_runs_is_among_those_tried(world, hook, receiver):
    define(world, FIX, hold_pages=True, hold_for="10s")
    alert_id = fire(hook)["alert_id"]
    for _ in ("the run", "look"):
        run_next_job(world.runtime)
    restart = world.runtime.run(claim_job)
    world.sweep("jobs")
    wait(world, "10s")
    assert "Tried: look succeeded, restart is still running." in got(receiver, "/pager")[0]

    world.runtime.run(lambda work: finish_job(work, restart, Findings(), None))
    world.sweep("jobs")
    tried = world.get(f"/alerts/{alert_id}")["hold"]["tried"]
    assert tried == ["look succeeded", "restart succeeded"]


def test_a_webhook_page_says_that_the_time_ran_out(world, hook, receiver):
    define(world, FIX, hold_pages=True)
    fire(hook)
    world.advance("301s")
    world.deliver()
    assert '"ending":"the time ran out"' in got(receiver, "/push")[0]


def test_chat_does_not_hear_of_a_hold_that_is_over(world, hook, receiver):
    define(world, BROKEN, hold_pages=True)
    fire(hook)
    world.run_jobs()
    wait(world)
    assert "before it pages" not in got(receiver, "/chat")[0]


def test_chat_hears_how_many_of_a_group_are_held(world, hook, receiver):
    world.patch("/channels/chat", {"group_by": ["name"], "group_wait": "1s"})
    define(world, FIX, hold_pages=True, when="event.labels.deployment == 'web'")
    fire(hook)
    fire(hook, API)
    wait(world)
    assert "For 1 of these alerts, Tocsin tries runbook restart" in got(receiver, "/chat")[0]
    resolve(hook)
    resolve(hook, API)
    wait(world, "2m")
    assert "For 1 of these alerts: No one was paged." in got(receiver, "/chat")[-1]


def test_a_backtest_reproduces_a_run_with_evidence(world, hook):
    define(world, BROKEN, hold_pages=True)
    fire(hook)
    world.run_jobs()
    wait(world, "1m")
    report = world.post("/config/backtest", {"config": {}, "since": "1h"})
    assert report["reproduced"] == report["events"] > 1


@pytest.mark.parametrize("hold_for", ["10m", "4m"])
def test_an_expiry_is_no_fix_so_the_pages_go(world, receiver, hold_for):
    hook = world.source(resolve_after="4m")
    define(world, FIX, hold_pages=True, hold_for=hold_for)
    alert_id = fire(hook)["alert_id"]
    world.run_jobs()

    world.advance("4m")
    for _ in range(2):
        world.sweep("expiry")
    wait(world)
    assert "pager" in woken(receiver) and any("push" in one for one in woken(receiver))

    world.advance("5m")
    world.sweep("expiry")
    assert world.get(f"/alerts/{alert_id}")["ending"] == "expired"
    report = world.post("/config/backtest", {"config": {}, "since": "1h"})
    assert report["reproduced"] == report["events"] > 1


def test_a_backtest_counts_the_page_of_an_alert_that_expired_as_delayed(world):
    hook = world.source(resolve_after="4m")
    define(world, FIX)
    for _ in range(2):
        fire(hook)
        wait(world, "4m")
        world.sweep("expiry")
        wait(world, "1h")
    action = {"kind": "runbook", "runbook": "restart"}
    config = {"rules": [{"name": "mend", "when": "true", "action": action, "hold_pages": True}]}

    report = world.post("/config/backtest", {"config": config, "since": "3h"})

    [pager] = (one for one in report["by_channel"] if one["channel"] == "pager")
    assert (pager["lost"], pager["delayed"]) == (0, 2)
