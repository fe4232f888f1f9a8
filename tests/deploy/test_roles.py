"""The chart's own commands and environments, as several of each role on one pair of servers."""

import itertools
import json
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
import requests

from tests.support.actions import script, shell
from tests.support.chart import CHART, Pod
from tests.support.client import HttpClient
from tests.support.senders import running_scraper
from tests.support.servers import running_redis
from tests.support.waiting import eventually

ROLES = ["api", "api", "deliveries", "deliveries", "sweeps", "probes", "jobs", "beat", "beat"]
KEY, SECRET, LOGIN = "a master key for the cluster", "the receiver's key", ("admin", "flower pass")
MOST_ALERTS = 20_000


class Deployment(HttpClient):
    def __init__(self, pods):
        super().__init__(pods[0].url)
        self.pods = pods
        self.token = subprocess.check_output(
            pods[0].command("admin-token"), env=pods[0].environment, text=True
        ).strip()

    def of(self, *components):
        return [pod for pod in self.pods if pod.component in components]


@pytest.fixture
def deployment(postgres, ca_bundle, tmp_path):
    with ExitStack() as stack:
        secrets = {
            "tocsin": {
                "TOCSIN_DATABASE_URL": postgres.url_of(postgres.new_database()),
                "TOCSIN_REDIS_URL": stack.enter_context(running_redis()).url,
                "TOCSIN_MASTER_KEY": KEY,
            },
            "channels": {"TOCSIN_SECRET_OPS": SECRET},
            "tocsin-flower": {"FLOWER_BASIC_AUTH": ":".join(LOGIN)},
        }
        settings = {
            "EGRESS_ALLOW": "127.0.0.1",
            "CA_BUNDLE": str(ca_bundle),
            "SWEEP_INTERVAL": "1s",
        }
        values = {"secrets": ["channels"], "settings": {**settings, "EVALUATE_INTERVAL": "1s"}}
        hook = Pod("migrate", values, secrets, tmp_path).start()
        assert hook.process.wait(120) == 0, hook.log
        pods = [Pod(role, values, secrets, tmp_path) for role in [*ROLES, "flower"]]
        for pod in pods:
            stack.callback(pod.start().terminate)
        stack.callback(lambda: [pod.process.terminate() for pod in pods])
        for pod in pods:
            pod.wait_until_alive()
        yield Deployment(pods)


def test_stopping_each_role_in_turn_under_load_loses_and_repeats_nothing(
    deployment, receiver, tmp_path
):
    deployment.channel(receiver, secret_ref="TOCSIN_SECRET_OPS")
    path = deployment.source().path
    is_done, accepted = threading.Event(), []

    def post_like_a_sender_behind_a_service():
        apis = itertools.cycle(deployment.of("api"))
        while len(accepted) < MOST_ALERTS and not is_done.wait(0.05):
            names = [f"A{len(accepted) + n}" for n in range(5)]
            with suppress(requests.ConnectionError):
                body = [{"name": name} for name in names]
                requests.post(next(apis).url + path, json=body, timeout=60).raise_for_status()
                accepted.extend(names)

    gate = tmp_path / "may-finish"
    job = deployment.start_job(script(f"until test -e {gate}; do sleep 0.1; done"))
    eventually(lambda: deployment.job(job)["state"] == "running")
    with ThreadPoolExecutor(1) as pool:
        load = pool.submit(post_like_a_sender_behind_a_service)
        try:
            for pod in deployment.of(*ROLES):
                pod.process.terminate()
                if pod.component == "jobs":
                    eventually(lambda pod=pod: "Warm shutdown" in pod.log)
                    gate.touch()
                assert pod.process.wait(60) == 0, pod.log
                pod.start().wait_until_alive()
        finally:
            is_done.set()
        load.result()

    eventually(lambda: deployment.is_ready() and deployment.count("/deliveries?state=pending") == 0)
    received = [name for _, name in receiver.news()]
    assert len(received) == len(set(received))
    assert set(accepted) <= set(received)
    assert all(one.is_signed_with(SECRET) for one in receiver.accepted[-10:])
    assert deployment.job_states() == ["succeeded"]


def test_flower_prometheus_and_the_logs_show_what_the_roles_do(deployment, receiver, tmp_path):
    deployment.channel(receiver, secret_ref="TOCSIN_SECRET_OPS")
    hook = deployment.source()
    [flower] = deployment.of("flower")
    assert requests.get(flower.url, timeout=60).status_code == 401
    rounds = itertools.count()

    def from_flower(what):
        return requests.get(f"{flower.url}/api/{what}", auth=LOGIN, timeout=60).json()

    def flower_has_seen_every_queue():
        hook.fire(f"A{next(rounds)}")
        if deployment.count("/jobs?state=queued") == 0:
            deployment.start_job(shell("true"))
        names = {task["name"] for task in from_flower("tasks").values()}
        return {"deliveries.drain", "jobs.run", "sweeps.expiry", "sweeps.monitors"} <= names

    eventually(flower_has_seen_every_queue, 120)
    workers = eventually(lambda: len(found := from_flower("workers?refresh=1")) == 5 and found)
    assert sorted(name.partition("-")[0] for name in workers) == sorted(ROLES[2:7])
    shown = json.dumps([workers, from_flower("tasks")])
    assert [secret for secret in (KEY, SECRET, hook.path) if secret in shown] == []

    files = "".join(
        (CHART / "files" / name).read_text() for name in ("dashboard.json", "rules.yaml")
    )
    used = set(re.findall(r"tocsin_\w+", files))
    ports = [pod.port for pod in deployment.of(*ROLES[:7])]
    with running_scraper(tmp_path / "prometheus", ports) as query:
        eventually(lambda: all(query(metric) for metric in used))
        for panel in json.loads((CHART / "files" / "dashboard.json").read_text())["panels"]:
            expression = panel["targets"][0]["expr"].replace("$__rate_interval", "1m")
            eventually(lambda expression=expression: query(expression))
        delivered = 'sum(tocsin_delivery_attempts_total{outcome="delivered"})'
        eventually(lambda: query(delivered)[0]["value"][1] == str(len(receiver.accepted)))

    answer = requests.post(deployment.url + hook.path, json={"name": "Traced"}, timeout=60)
    [receipt] = answer.json()["events"]
    request = {"request_id": answer.headers["X-Request-Id"], "event_ids": [receipt["id"]]}
    eventually(lambda: any(request in line.get("requests", []) for line in logs(deployment, "api")))
    [line] = eventually(
        lambda: [
            x for x in logs(deployment, "deliveries") if receipt["id"] in x.get("event_ids", [])
        ]
    )
    assert receiver.accepted[-1].id in line["delivery_ids"]


def logs(deployment, component):
    lines = [line for pod in deployment.of(component) for line in pod.log.splitlines(keepends=True)]
    return [json.loads(line) for line in lines if line.endswith("}\n")]
