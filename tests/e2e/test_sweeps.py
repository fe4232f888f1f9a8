import subprocess
import sys
from contextlib import contextmanager
from datetime import datetime

from tests.support.receiver import Receiver
from tests.support.waiting import eventually
from tocsin.local.folder import DataFolder
from tocsin.local.postgres import Postgres
from tocsin.local.programs import POSTGRESQL, VALKEY, installed
from tocsin.local.valkey import Valkey


@contextmanager
def more_roles(instance, *commands):
    folder = DataFolder(instance.data)
    run_folder = folder.run_link.resolve()
    environment = {
        **instance.environment,
        "TOCSIN_DATABASE_URL": Postgres(installed(POSTGRESQL), folder.postgres, run_folder).url,
        "TOCSIN_REDIS_URL": Valkey(installed(VALKEY), run_folder).url,
        "TOCSIN_MASTER_KEY": folder.master_key(),
    }
    role = [sys.executable, "-m", "tocsin"]
    processes = [subprocess.Popen([*role, *words.split()], env=environment) for words in commands]
    try:
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def evaluator_passes(instance):
    status = instance.get("/status")
    epochs = [sweep["epoch"] for sweep in status["sweeps"] if sweep["name"] == "monitors"]
    return sum(epochs), datetime.fromisoformat(status["now"])


def test_three_workers_and_two_beats_evaluate_once_per_interval(new_instance, receiver):
    instance = new_instance(evaluate_interval="1s").start()
    instance.channel(receiver)
    worker = "worker --queue probes --pool threads"
    with more_roles(instance, worker, worker, "beat") as (first, *_):
        eventually(lambda: len(instance.get("/status")["workers"]) == 5)
        passes, began = evaluator_passes(instance)
        eventually(lambda: evaluator_passes(instance)[0] >= passes + 6)
        later, now = evaluator_passes(instance)
        # Two beats tick twice a second between them. A slow machine can only lower the count.
        assert later - passes <= (now - began).total_seconds() + 2

        instance.patch("/monitors/worker-stopped", {"threshold": 8, "duration": "0s"})
        first.kill()
        [message] = eventually(lambda: receiver.accepted, 90)
        assert message.body["alert"]["subject"].endswith(f":{first.pid}")


def test_checks_heartbeats_and_log_alerts_work_through_a_restart(new_instance, receiver):
    instance = new_instance(heartbeat_url=f"{receiver.url}/alive").start()
    instance.channel(receiver)
    listener = Receiver().start()
    check = {"kind": "tcp", "targets": [f"127.0.0.1:{listener.port}"], "interval": "250ms"}
    instance.post("/checks", {"name": "db", **check})
    eventually(lambda: instance.get("/checks/db")["states"])
    listener.stop()
    eventually(lambda: receiver.news("/ops"))

    instance.stop()
    instance.start()
    last_probe = instance.get("/checks/db")["states"][0]["observations"][-1]
    eventually(lambda: last_probe not in instance.get("/checks/db")["states"][0]["observations"])
    listener.start()
    eventually(lambda: len(receiver.news("/ops")) == 2)
    assert receiver.news("/ops") == [("fired", "db"), ("resolved", "db")]
    listener.stop()
    instance.delete("/checks/db")

    instance.post("/heartbeats", {"name": "backup", "period": "100ms", "grace": "0s"})
    url = instance.url + instance.source(kind="log").path
    forward = [sys.executable, "-m", "tocsin", "logs", "forward", "--url", url]
    subprocess.run(forward, input=b"ALERT: disk failing\n", check=True)
    eventually(
        lambda: {("fired", "backup"), ("fired", "disk failing")} <= set(receiver.news("/ops"))
    )
    eventually(lambda: any(one.path == "/alive" for one in receiver.accepted))
