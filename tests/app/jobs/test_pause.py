from concurrent.futures import ThreadPoolExecutor

import pytest

from app.jobs.leasing import claim_job
from tests.support.actions import script, shell
from tests.support.visitor import Visitor
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("pager")

FIX = shell("true")


@pytest.mark.parametrize("ending", ["resume", "time"])
def test_a_pause_holds_rules_and_schedules_but_not_pages_or_people(world, hook, ending):
    world.job_rule(FIX)
    world.post("/schedules", {"name": "s", "every": "1m", "action": FIX})
    world.post(
        "/pause", {"for": "1h", "reason": "a bad deploy"}, token=world.token_for("responder")
    )
    hook.fire(severity="critical")
    world.advance("1m")
    world.sweep("schedules")
    world.start_job(FIX)

    world.run_jobs()

    assert (world.job_states(), world.queued("pager")) == (
        ["queued", "queued", "succeeded"],
        ["fired"],
    )
    assert world.job(1)["waiting_reason"].endswith("UTC: a bad deploy")
    assert world.evaluate("jobs-waiting", "20m") == world.evaluate("jobs-waiting", "2m") == []
    if ending == "resume":
        world.delete("/pause")
    else:
        world.advance("1h")
    world.run_jobs()
    assert (world.job_states(), world.get("/pause")["paused"]) == (["succeeded"] * 3, False)


def test_a_pause_can_cancel_what_is_running(world, hook, cli):
    world.job_rule(script("echo began; sleep 60"))
    hook.fire()
    with ThreadPoolExecutor(1) as worker:
        running = worker.submit(world.run_jobs)
        eventually(lambda: "began\n" in world.job_output(1))
        world.start_job(FIX)
        world.runtime.run(claim_job)

        assert world.post("/pause", {"for": "1h"})["stopping"] == []
        pause = {"for": "1h", "reason": "bad deploy", "cancel_running": True}
        assert world.post("/pause", pause)["stopping"] == [1]
        running.result()

    assert world.job_states() == ["cancelled", "running"]
    assert world.job(1)["error"] == "cancelled by admin, who paused all jobs (bad deploy)"
    assert "rule fix starts no more jobs" in cli("why DiskFull")


@pytest.mark.parametrize("change", ["pause", "silence"])
def test_a_pause_or_a_silence_waits_for_a_start_that_did_not_see_it(world, hook, change):
    world.job_rule(FIX)
    hook.fire()
    changes = {
        "pause": lambda: world.post("/pause", {"for": "1h"}),
        "silence": lambda: world.silence(name="DiskFull"),
    }
    waiting = """
        SELECT 1 FROM pg_stat_activity
        WHERE wait_event_type = 'Lock' AND datname = current_database()
    """

    def claim_while_changing(work):
        claim_job(work)
        answer = other.submit(changes[change])
        eventually(lambda: world.sql(waiting), seconds=8)
        return answer.done()

    with ThreadPoolExecutor(1) as other:
        assert world.another_runtime().run(claim_while_changing) is False


def test_an_approval_during_a_pause_says_that_its_job_waits(world, hook):
    world.job_rule(FIX, require_approval=True)
    hook.fire()
    world.post("/pause", {"for": "10m"})

    page = world.visit(world.link_to(1), "approve")[1]

    assert "Job 1 waits: admin paused jobs until" in page


@pytest.mark.parametrize("body", [{}, {"for": "0s"}, {"for": "soon"}, {"for": "31d"}])
def test_a_pause_must_have_an_end(world, body):
    assert "for" in world.post("/pause", body, expect=422)["message"]


def test_the_command_line_pauses_and_resumes(world, cli):
    assert "Jobs are paused until" in cli("pause --for 1h --reason deploy")
    pause = world.get("/pause")
    assert (pause["until"], pause["reason"]) == (world.at("1h").isoformat(), "deploy")

    cli("resume")

    assert world.get("/pause")["paused"] is False
    assert [entry["action"] for entry in world.items("/audit")[-2:]] == ["job.pause", "job.resume"]


def test_every_console_page_can_pause_and_shows_a_pause(world):
    visitor, pages = (
        Visitor(world).signed_in_as("responder"),
        ("/", "/alerts", "/rules", "/account"),
    )
    assert all('action="/jobs/pause"' in visitor.text(path) for path in pages)

    visitor.post("/jobs/pause", {"for": "1h", "reason": "<deploy>"})

    for page in map(visitor.text, (*pages, "/attention")):
        assert "&lt;deploy&gt;" in page and 'action="/jobs/resume"' in page
    visitor.post("/jobs/resume", {})
    assert "are paused" not in visitor.text("/")


@pytest.mark.parametrize("reason", ["admin paused jobs until", "silence 1 covers its alert"])
def test_why_and_the_console_say_what_held_a_job(world, hook, cli, reason):
    world.job_rule(FIX)
    alert_id = hook.fire()["alert_id"]
    world.post("/pause", {"for": "1h"}) if "paused" in reason else world.silence(name="DiskFull")
    world.sweep("jobs")

    visitor = Visitor(world).signed_in_as("viewer")
    pages = [visitor.text(path) for path in (f"/alerts/{alert_id}", "/jobs/1", "/jobs")]
    for shown in (cli("why DiskFull"), cli("jobs"), *pages):
        assert reason in shown
