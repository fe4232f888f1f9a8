import psutil
import redis

from tests.support.actions import script, tofu, write_workspace
from tests.support.instance import have_ended
from tests.support.programs import OPENTOFU
from tests.support.waiting import eventually
from tocsin.local.programs import installed


def test_scheduled_drift_is_approved_by_link_applied_and_closed(new_instance, receiver, tmp_path):
    instance = new_instance(tofu_binary=installed(OPENTOFU) / "tofu").start()
    instance.channel(receiver, "ops")
    instance.channel(receiver, "phone", min_severity=None, approvals=True)
    write_workspace(tmp_path / "net", "one")
    instance.post("/workspaces", {"name": "net", "path": str(tmp_path / "net")})
    instance.job_rule(tofu("apply"), when="event.name == 'TofuDrift'")
    instance.post("/schedules", {"name": "drift", "every": "1s", "action": tofu("plan")})

    def links():
        return [one.body["approval"]["url"] for one in receiver.accepted if one.path == "/phone"]

    # Each newer plan replaces the link, so the schedule is slowed before one is used.
    eventually(links)
    instance.patch("/schedules/drift", {"every": "1h"})
    eventually(lambda: "<h1>Approved" in instance.visit(links()[-1], "approve")[1])
    eventually(lambda: instance.count("/jobs?kind=tofu-apply&state=succeeded"))
    instance.post("/schedules/drift/run")

    eventually(lambda: ("resolved", "TofuDrift") in receiver.news("/ops"))
    assert receiver.news("/ops") == [("fired", "TofuDrift"), ("resolved", "TofuDrift")]
    assert [link for link in links() if link in instance.output] == []


def test_kill_9_of_a_worker_interrupts_pages_once_and_leaves_nothing(
    new_instance, receiver, tmp_path
):
    instance = new_instance().start()
    instance.channel(receiver)
    runs = tmp_path / "runs"
    job_id = instance.start_job(script(f"(setsid sleep 600 & echo $! $$ >> {runs}); sleep 600"))
    processes = [
        psutil.Process(int(id))
        for id in eventually(lambda: runs.exists() and runs.read_text().split())
    ]

    instance.child("jobs").kill()

    eventually(lambda: have_ended(processes))
    eventually(lambda: receiver.accepted, 120)
    eventually(lambda: not instance.job(job_id)["holds_key"])
    assert instance.job_states() == ["interrupted"]
    assert receiver.news() == [("fired", "JobFailed")]
    assert len(runs.read_text().splitlines()) == 1


def test_jobs_queued_when_redis_is_flushed_each_run_once(new_instance, tmp_path):
    instance = new_instance().start()
    worker = eventually(lambda: instance.child("jobs"))
    worker.suspend()
    for number in range(5):
        instance.start_job(script(f"echo {number} >> {tmp_path}/runs"))

    redis.Redis(unix_socket_path=str(instance.data / "run" / "valkey.sock")).flushall()
    worker.kill()

    eventually(lambda: instance.job_states() == ["succeeded"] * 5)
    assert sorted((tmp_path / "runs").read_text().split()) == list("01234")
