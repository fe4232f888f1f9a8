import json
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from app.base.redaction import Redactor
from app.jobs.leasing import claim_job
from app.jobs.running import execution
from app.jobs.running.output import HEAD, TAIL, Output
from app.jobs.worker import run_next_job
from tests.support.actions import script, shell
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("pager")

# Prints the id of a grandchild that has left both the process group and its parent.
DAEMON = "(setsid sleep 600 & echo $!)"


@pytest.fixture
def background():
    with ThreadPoolExecutor(2) as pool:
        yield pool


def run(world, action):
    job_id = world.start_job(action)
    world.run_jobs()
    return world.job(job_id)


def printed(world, job_id):
    """What the command itself wrote, without the line that names it."""
    return world.job_output(job_id).splitlines()[1:]


def test_a_job_succeeds_and_pages_no_one(world):
    job = run(world, script("echo out; echo err >&2; printf 'no newline'"))

    assert (job["state"], job["exit_code"], job["started_by"]) == ("succeeded", 0, "admin")
    assert printed(world, job["id"]) == ["out", "err", "no newline"]
    assert world.count("/events") == 0
    assert list((world.settings["jobs_dir"] / "running").iterdir()) == []


def test_a_failure_pages_once_across_restarts_with_its_last_error(world):
    job = run(world, script("echo 'disk is read-only' >&2; exit 3"))
    world.restart()
    world.sweep("outcomes")

    [page] = world.items("/alerts")
    assert job["error"] == "sh exited with status 3: disk is read-only"
    assert (page["name"], page["severity"]) == ("JobFailed", "critical")
    assert job["error"] in page["summary"]
    assert world.queued("pager") == ["fired"]


@pytest.mark.parametrize(
    ("action", "error"),
    [
        (shell("no-such-program"), "no-such-program is not installed on the job worker"),
        (shell("true", cwd="/no/such/folder"), "does not exist on the job worker"),
        (shell("true", secret_env={"KEY": "TOCSIN_SECRET_NONE"}), "TOCSIN_SECRET_NONE is not set"),
    ],
)
def test_what_is_missing_is_named(world, action, error):
    assert error in run(world, action)["error"]


def test_output_can_be_followed_and_the_job_cancelled(world, background):
    job_id = world.start_job(
        script("trap 'echo tidying; exit 1' TERM; echo ready; sleep 600 & wait")
    )
    running = background.submit(world.run_jobs)
    eventually(lambda: printed(world, job_id) == ["ready"])
    so_far = world.get(f"/jobs/{job_id}/output")

    world.post(f"/jobs/{job_id}/cancel")
    running.result()

    rest = world.get(f"/jobs/{job_id}/output?offset={so_far['next_offset']}")
    assert (so_far["finished"], rest["finished"], rest["text"]) == (False, True, "tidying\n")
    assert (world.job(job_id)["state"], world.count("/alerts")) == ("cancelled", 0)
    world.post(f"/jobs/{job_id}/cancel", expect=409)


def test_a_timeout_sends_one_polite_signal_and_then_kills(world):
    stubborn = (
        "import signal, time\n"
        "signal.signal(signal.SIGTERM, lambda *_: print('asked', flush=True))\n"
        "time.sleep(600)"
    )

    job = run(world, shell(sys.executable, "-c", stubborn, timeout="3s", grace="500ms"))

    assert (job["state"], job["error"]) == ("timed_out", "It ran for longer than 3s.")
    assert world.job_output(job["id"]).splitlines().count("asked") == 1
    assert world.queued("pager") == ["fired"]


def test_nothing_that_a_job_started_outlives_it(world):
    job = run(world, script(DAEMON))

    assert job["state"] == "succeeded"
    eventually(lambda: not psutil.pid_exists(int(printed(world, job["id"])[0])))


def test_a_job_that_loses_its_lease_is_stopped_and_never_run_again(world, background):
    job_id = world.start_job(script(f"{DAEMON}; sleep 600"))
    running = background.submit(run_next_job, world.runtime)
    [daemon] = eventually(lambda: printed(world, job_id))

    def sweep_finds_it_abandoned():
        world.advance("31s")
        world.sweep("jobs")
        return world.job(job_id)["state"] == "interrupted"

    eventually(sweep_finds_it_abandoned)
    running.result()
    world.run_jobs()

    eventually(lambda: not psutil.pid_exists(int(daemon)))
    assert (world.job_states(), world.job(job_id)["holds_key"]) == (["interrupted"], False)
    assert world.queued("pager") == ["fired"]


def test_the_keeper_stops_a_job_whose_worker_has_gone_silent(world, monkeypatch):
    monkeypatch.setattr(execution, "LEASE_RENEWAL_TIMEOUT", 0.3)
    monkeypatch.setattr(execution, "HEARTBEAT_SECONDS", 600)

    assert run(world, shell("sleep", "600"))["state"] == "interrupted"


def test_jobs_with_one_key_never_overlap(world):
    first, second, other = (world.start_job(shell("echo", word)) for word in ("a", "a", "b"))

    claimed = [world.runtime.run(claim_job) for _ in range(3)]

    assert [job and job.id for job in claimed] == [first, other, None]
    assert world.job(second)["state"] == "queued"


def test_racing_workers_run_each_job_once(world, tmp_path):
    for number in range(8):
        world.start_job(script(f"echo {number} >> {tmp_path}/runs"))

    def work(runtime):
        while run_next_job(runtime):
            pass

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [world.another_runtime() for _ in range(4)]))

    assert sorted((tmp_path / "runs").read_text().split()) == list("01234567")


def test_a_job_interrupted_on_another_machine_holds_its_key_until_released(world):
    lost, waiting = world.start_job(shell("true")), world.start_job(shell("true"))
    world.runtime.run(claim_job)
    world.sql("UPDATE jobs SET worker = 'elsewhere'")
    world.advance("30s")
    world.sweep("jobs")

    world.run_jobs()
    assert world.job_states() == ["interrupted", "queued"]

    world.post(f"/jobs/{waiting}/release", expect=409)
    world.post(f"/jobs/{lost}/release")
    world.run_jobs()
    assert world.job_states() == ["interrupted", "succeeded"]


def test_the_environment_is_an_allow_list_plus_what_the_job_names(world, monkeypatch):
    private = {"TOCSIN_DATABASE_URL": "db", "TOCSIN_MASTER_KEY": "key", "TOCSIN_SECRET_OPS": "ops"}
    for name, value in {**private, "TF_CLI_ARGS": "-x", "AWS_KEY": "x", "PASSED_ON": "yes"}.items():
        monkeypatch.setenv(name, value)
    world.restart(job_env_allow="PASSED_ON,TOCSIN_MASTER_KEY")
    named = {
        "env": {"PLAIN": "text"},
        "secret_env": {"KEY": world.secret("JOB", "line one\nline two")},
    }

    job = run(world, shell("env", **named))

    seen = dict(line.split("=", 1) for line in printed(world, job["id"]) if "=" in line)
    usual = {
        "PATH",
        "LANG",
        "HOME",
        "USER",
        "LOGNAME",
        "TZ",
        "TMPDIR",
        "SSL_CERT_FILE",
        "SSL_CERT_DIR",
    }
    assert seen.keys() - usual == {
        *("PLAIN", "KEY", "PASSED_ON"),
        *("TOCSIN_JOB_ID", "TOCSIN_EVENT", "TOCSIN_JOB_MARKER"),
    }
    assert seen["KEY"] == "[redacted]"
    assert "line two" not in world.dump()


def test_a_senders_text_reaches_the_event_file_and_nothing_else(world, hook, tmp_path):
    nasty = f"$(touch {tmp_path}/run) `touch {tmp_path}/run`; {{{{ 7 * 7 }}}} {{% raw %}} %s"
    show = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]));"
    show += "print(open(os.environ['TOCSIN_EVENT']).read())"
    world.job_rule(shell(sys.executable, "-c", show, "{{ event.host }}", "$host"))

    event = hook.fire(nasty, host=nasty, labels={nasty: nasty})
    world.run_jobs()

    (argv, environment), seen = map(json.loads, printed(world, event["decisions"][0]["job_id"]))
    assert argv == ["{{ event.host }}", "$host"]
    assert "touch" not in json.dumps(environment)
    assert (seen["id"], seen["host"], seen["labels"][nasty]) == (event["id"], nasty, nasty)
    assert not (tmp_path / "run").exists()


def test_a_flood_of_output_keeps_its_start_and_its_end(world):
    job = run(world, script("echo first; yes 0123456789 | head -n 300000; printf 'a\\0b\\377\\n'"))

    output = world.job_output(job["id"])
    assert len(output) < HEAD + TAIL + 100
    assert printed(world, job["id"])[0] == "first"
    assert "characters left out" in output
    assert output.endswith("a\ufffdb\ufffd\n")


def test_a_private_key_is_masked_however_its_lines_arrive():
    output = Output(Redactor())

    for line in (
        "before",
        "-----BEGIN PRIVATE KEY-----",
        "AAAA",
        "-----END PRIVATE KEY-----",
        "after",
    ):
        output.write(line + "\n")

    assert output.unsaved == "before\n[redacted]after\n"


def test_a_job_can_be_run_again_once_it_has_ended(world):
    job_id = world.start_job(shell("echo", "again"))
    world.post(f"/jobs/{job_id}/rerun", expect=409)
    world.run_jobs()

    again = world.post(f"/jobs/{job_id}/rerun")["id"]
    world.run_jobs()

    assert printed(world, again) == ["again"]


def test_old_jobs_are_pruned_with_their_output(world):
    run(world, shell("echo", "old"))
    world.advance("91d")
    waiting = world.start_job(shell("true"))

    world.sweep("retention")

    assert [job["id"] for job in world.items("/jobs")] == [waiting]
    assert world.sql("SELECT job_id FROM job_output") == []
