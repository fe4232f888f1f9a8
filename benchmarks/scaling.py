"""Messages a second to one receiver that takes 100 ms, by the number of worker processes."""

import subprocess
import sys
import time
from contextlib import ExitStack

import trustme

from benchmarks.alerts import batches, webhook_body
from benchmarks.driver import post_all
from tests.support.client import HttpClient
from tests.support.receiver import Receiver
from tests.support.servers import running_postgres, running_redis
from tests.support.waiting import eventually, free_port
from tocsin.local.child import Child

MESSAGES_A_WORKER = 1000
TOCSIN = [sys.executable, "-m", "tocsin"]


def deliveries_by_workers(folder):
    authority, port = trustme.CA(), free_port()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    receiver, arrivals = Receiver(authority).start(), []

    def answer_slowly(received):
        time.sleep(0.1)
        arrivals.append(time.monotonic())
        return 200

    receiver.answer = answer_slowly
    with ExitStack() as stack:
        stack.callback(receiver.stop)
        environment = {
            "TOCSIN_DATABASE_URL": stack.enter_context(running_postgres(under=folder.parent)).url,
            "TOCSIN_REDIS_URL": stack.enter_context(running_redis()).url,
            "TOCSIN_MASTER_KEY": "a master key for the benchmark",
            "TOCSIN_CA_BUNDLE": str(folder / "ca.pem"),
            "TOCSIN_EGRESS_ALLOW": "127.0.0.1",
            "TOCSIN_LOG_LEVEL": "error",
        }

        def start(words):
            role = Child(words, [*TOCSIN, *words.split()], environment)
            role.start(output=subprocess.DEVNULL)
            stack.callback(role.kill)
            return role

        start("migrate").wait(60)
        start(f"serve --port {port}")
        api = HttpClient(f"http://127.0.0.1:{port}")
        api.token = (
            subprocess.check_output([*TOCSIN, "admin-token"], env=environment).decode().strip()
        )
        eventually(api.is_ready)
        api.channel(receiver)
        url, figures = api.url + api.source(kind="alertmanager").path, {}
        for workers in (1, 2, 4):
            arrivals.clear()
            count = workers * MESSAGES_A_WORKER
            post_all(url, map(webhook_body, batches(count, 100, first=count)), 4)
            pool = start(f"worker --queue deliveries --concurrency {workers}")
            eventually(lambda count=count: len(arrivals) >= count)
            pool.stop()
            rate = count / (arrivals[-1] - arrivals[0])
            figures[f"to a 100 ms receiver, {workers} worker processes, messages/s"] = rate
        return figures
