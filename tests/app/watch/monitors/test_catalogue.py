"""Each monitor of Tocsin's own state fires and resolves from that state, with its defaults."""

from datetime import timedelta
from functools import partial

import trustme

from app.store.sweeps.run import run_sweep
from app.watch.monitors import workers
from tests.support.actions import script, shell
from tests.support.bodies import alert, group
from tests.support.receiver import Receiver


def settled(world, monitor):
    """What fires once the usual duration has passed."""
    world.evaluate(monitor)
    return world.evaluate(monitor, "1m")


def test_job_keeps_failing(world, tmp_path):
    def run():
        job = world.job(world.start_job(shell("test", "-e", tmp_path / "mended")))
        world.run_jobs()
        return job["key"]

    run(), run()
    assert world.evaluate("job-keeps-failing") == []
    assert [run()] == world.evaluate("job-keeps-failing")

    (tmp_path / "mended").touch()
    run()
    assert world.evaluate("job-keeps-failing") == []


def test_jobs_waiting(world, hook):
    world.job_rule(shell("true"))
    hook.fire()
    world.silence("1d", source="prod")
    world.advance("15m")
    assert settled(world, "jobs-waiting") == []

    world.start_job(shell("echo"))
    world.advance("15m")
    assert settled(world, "jobs-waiting") == ["jobs"]
    world.run_jobs()
    assert settled(world, "jobs-waiting") == []


def test_schedule_stalled(world, tmp_path):
    backup = script(f"test ! -e {tmp_path}/broken")
    world.post("/schedules", {"name": "backup", "every": "24h", "action": backup})

    def next_day():
        world.advance("24h")
        world.sweep("schedules")
        world.run_jobs()
        return settled(world, "schedule-stalled")

    assert next_day() == []
    (tmp_path / "broken").touch()
    assert (next_day(), next_day()) == ([], ["backup"])
    (tmp_path / "broken").unlink()
    assert next_day() == []


def test_worker_stopped(world):
    world.runtime.run(partial(workers.sign_in, queues=["jobs"]))
    world.advance("1m")
    assert len(settled(world, "worker-stopped")) == 1

    # The only worker for its queue stays missed, however long ago it stopped.
    world.sql("UPDATE workers SET host = 'old-pod'")
    world.advance("2h")
    assert [name.partition(":")[0] for name in settled(world, "worker-stopped")] == ["old-pod"]
    world.runtime.run(partial(workers.sign_in, queues=["jobs"]))
    world.evaluate("worker-stopped")
    world.runtime.run(workers.sign_out)
    assert settled(world, "worker-stopped") == []


def test_sweep_stalled(world):
    def finish_a_pass():
        run_sweep(world.runtime, "expiry", timedelta(minutes=1), lambda sweep_run: None)

    finish_a_pass()
    world.advance("3m")
    assert settled(world, "sweep-stalled") == ["expiry"]
    finish_a_pass()
    assert settled(world, "sweep-stalled") == []


def test_outbox_backed_up(world, hook, ops):
    hook.fire()
    world.advance("2m")
    assert settled(world, "outbox-backed-up") == ["outbox"]

    world.deliver()
    assert settled(world, "outbox-backed-up") == []


def test_channel_failing_tells_only_the_others(world, hook, receiver, ops, pager):
    receiver.answer = lambda received: 503 if received.path == "/ops" else 200
    hook.fire()
    world.deliver()
    world.advance("5m")

    assert settled(world, "channel-failing") == ["ops"]
    assert (world.queued("ops"), world.queued("pager")) == (["fired"], ["fired"])
    assert "HTTP 503" in world.items("/alerts?source=monitor")[0]["summary"]

    # Failing to deliver that alert raises nothing further.
    receiver.answer = lambda received: 503
    world.deliver()
    world.advance("1h")
    assert settled(world, "channel-failing") == ["ops"]
    assert world.count("/alerts?source=monitor") == 1

    receiver.answer = lambda received: 200
    world.deliver()
    assert settled(world, "channel-failing") == []


def test_source_refused(world, hook):
    for _ in range(3):
        hook.raw(b"")
    assert settled(world, "source-refused") == ["prod"]
    assert "The body is empty" in world.items("/alerts")[0]["summary"]

    world.advance("15m")
    assert settled(world, "source-refused") == []


def test_rule_erroring(world, hook, ops):
    world.rule(when="int(event.labels.count) > 3", sources=["prod"])
    hook.receipts([{"name": f"A{n}"} for n in range(5)])
    assert settled(world, "rule-erroring") == ["route"]

    world.advance("15m")
    assert settled(world, "rule-erroring") == []


def test_sender_clock_off(world):
    world.source("ahead", "alertmanager").send(group(alert(starts=world.at("10m"))))
    world.source("old-news", "alertmanager").send(group(alert(starts=world.at("-9d"))))
    flip = {"name": "backup", "status": "down", "now": world.at("-10m").isoformat()}
    world.source("behind", "healthchecks").send(flip)
    assert settled(world, "sender-clock-off") == ["ahead", "behind"]

    world.advance("15m")
    assert settled(world, "sender-clock-off") == []


def test_certificate_expiry(world, tmp_path, authority):
    def write(days):
        issued = trustme.CA().issue_cert("mail.lan", not_after=world.at(f"{days}d"))
        issued.cert_chain_pems[0].write_to_path(path)

    path = tmp_path / "mail.pem"
    write(10)
    world.restart(certificate_files=str(path))
    site = Receiver(authority, not_after=world.at("5d")).start()
    world.post("/checks", {"name": "site", "kind": "http", "targets": [site.url]})
    world.sweep("checks")
    site.stop()
    assert world.evaluate("certificate-expiry") == [str(path), site.url]
    assert sorted(round(one["value"]) for one in world.items("/alerts")) == [5, 10]

    path.unlink()
    assert world.evaluate("certificate-expiry") == [str(path), site.url]
    write(90)
    assert world.evaluate("certificate-expiry") == [site.url]
