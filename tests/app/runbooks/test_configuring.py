"""Runbooks in the API, in files, on the command line, and through retention and restores."""

from tests.support.actions import shell
from tests.support.command_line import write
from tests.support.runbooks import WEB, define, last_run, say, states
from tests.test_backups import back_up, move_to_restored

FILE = """
    sources:
      - {name: prod, kind: generic}
    runbooks:
      - name: restart
        params:
          deployment: {from: labels.deployment, pattern: "[a-z0-9-]+"}
        steps:
          - {name: fix, kind: shell, argv: [echo, 5, "{{ deployment }}"]}
          - {name: check, kind: wait, until: resolved}
    rules:
      - name: mend
        when: "event.name == 'Crash'"
        action: {kind: runbook, runbook: restart}
    tests:
      - name: each deployment has its own cooldown
        timeline:
          - event: {name: Crash, host: a, labels: {deployment: web}}
            expect:
              runs: [restart deployment=web]
              commands: [echo 5 web, wait up to 5m for the alert to resolve]
          - event: {name: Crash, host: b, labels: {deployment: api}}
            expect: {runs: [restart], jobs: [mend]}
          - event: {name: Crash, host: c, labels: {deployment: web}}
            expect: {outcome: cooldown, runs: []}
          - event: {name: Crash, host: d, labels: {deployment: "a b"}}
            expect: {reason: does not match, runs: []}
"""


def test_rule_tests_cover_runs(offline):
    offline("config test", write("good.yaml", FILE))
    wrong = write("bad.yaml", FILE.replace("restart deployment=web", "restart deployment=db"))
    assert "got [restart deployment=web]" in offline("config test", wrong, code=1)


def test_a_file_is_backtested_applied_exported_and_run(world, hook, cli):
    hook.fire("Crash", labels=WEB)
    path = write("tocsin.yaml", FILE)
    assert cli.json("backtest --since 1h", path)["jobs"]["gained"] == 1

    cli("config apply", path)
    exported = write("exported.yaml", cli.run("config export").stdout)
    assert "{{ deployment }}" in exported.read_text()
    cli("config diff", exported)
    assert "Run 1 is queued" in cli("runbooks run restart --alert 1")
    world.run_jobs()

    assert "fix, check" in cli("runbooks list")
    assert "echo 5 web" in cli("runs show 1")
    assert "step check of run 1: wait up to 5m" in cli("why 1")
    assert "Run 1 is cancelled" in cli("runs cancel 1")
    assert "cancelled" in cli("runs list --runbook restart")
    cli("runs show 1 --follow", code=1)


def test_defining_one_needs_execute(world):
    define(world, [say("fix")])
    token, spec = world.token_for("operator"), {"name": "other", "steps": [say("fix")]}

    world.post("/runbooks", spec, token=token, expect=403)
    world.patch("/runbooks/restart", {"steps": [say("else")]}, token=token, expect=403)
    world.post("/config/apply", {"config": {"runbooks": [spec]}}, token=token, expect=403)
    world.patch("/rules/mend", {"when": "false"}, token=token, expect=403)
    assert "used by rule mend" in world.delete("/runbooks/restart", expect=409)["message"]
    world.patch("/rules/mend", {"daily_cap": None}, expect=422)
    world.job_rule({"kind": "runbook", "runbook": "missing"}, expect=422)
    world.post("/jobs", {"action": {"kind": "runbook", "runbook": "restart"}}, expect=422)
    world.post("/runbooks", {**spec, "steps": [say("fix", when="event.")]}, expect=422)


def test_a_steps_secret_cannot_be_shared_with_a_channel(world, receiver):
    reference = world.secret("KEY", "a-long-secret-value")
    define(world, [say("fix", on_failure=[say("undo", secret_env={"KEY": reference})])])
    channel = {"name": "out", "kind": "webhook", "url": receiver.url, "secret_ref": reference}

    assert "runbook restart" in world.post("/channels", channel, expect=422)["message"]


def test_a_placeholder_in_a_plain_job_draws_a_warning(world):
    warnings = world.job_rule(shell("echo", "{{ labels.pod }}"))["warnings"]
    assert any("has {{ labels.pod }} in its argv" in one for one in warnings)


def test_a_restored_run_starts_no_more_steps(world, hook, postgres, tmp_path):
    define(world, [{"name": "settle", "kind": "wait", "for": "1m"}, say("tidy", always=True)])
    hook.fire(labels=WEB)
    world.run_jobs()

    move_to_restored(world, postgres, back_up(world, tmp_path / "backup.zip"))
    world.sweep("jobs")
    world.run_jobs()

    assert states(world) == ["cancelled", "skipped"]
    assert "restored backup" in last_run(world)["error"]


def test_retention_deletes_a_run_with_its_steps(world, hook):
    define(world, [say("fix")])
    hook.fire(labels=WEB)
    world.run_jobs()
    hook.resolve(labels=WEB)
    world.sweep("outcomes")
    world.advance("400d")
    for _ in range(2):
        world.sweep("retention")

    assert (world.job_states(), world.sql("SELECT FROM run_steps")) == ([], [])


def test_a_steps_approval_that_no_channel_gets_is_warned_of(world):
    define(world, [say("look", on_failure=[say("fix", require_approval=True)])])

    assert any("no channel gets them" in one for one in world.get("/rules/mend")["warnings"])
