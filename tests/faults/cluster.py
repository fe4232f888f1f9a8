"""Several of each role, as the chart runs them, on a PostgreSQL and a Redis of their own."""

import itertools
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import requests

from tests.faults.processes import kill
from tests.faults.servers import running_servers
from tests.support.chart import Pod
from tests.support.client import Client
from tests.support.waiting import eventually

ROLES = {"api": 2, "deliveries": 2, "sweeps": 2, "probes": 1, "jobs": 2, "beat": 2}
# As a sender behind a load balancer would, it gives up on one API and tries the other.
PATIENCE_SECONDS = 3
# Past the longest outage.
RETRY_FOR_SECONDS = 360


class Cluster(Client):
    def __init__(self, postgres, redis, pods):
        self.postgres, self.redis, self.pods = postgres, redis, pods
        self.sql = postgres.sql
        command = pods[0].command("admin-token")
        self.token = subprocess.check_output(command, env=pods[0].environment, text=True).strip()
        self.server_errors = []
        self._apis = itertools.cycle(self.of("api"))

    def of(self, role):
        return [pod for pod in self.pods if pod.component == role]

    def send(self, method, path, body, headers):
        """It tries until an API answers with something other than 503."""

        def answer():
            got = self._attempt(method, path, body, headers)
            if got is None or got.status_code >= 500:
                return None
            return got.status_code, got.content and got.json()

        return eventually(answer, RETRY_FOR_SECONDS)

    def status_of(self, method, path, body):
        """Of one attempt. None if there was no answer."""
        got = self._attempt(method, path, body, {})
        return None if got is None else got.status_code

    def _attempt(self, method, path, body, headers):
        with suppress(requests.RequestException), requests.Session() as session:
            session.trust_env = False
            url = next(self._apis).url + path
            got = session.request(method, url, data=body, headers=headers, timeout=PATIENCE_SECONDS)
            if got.status_code >= 500 and got.status_code != 503:
                self.server_errors.append((path, got.status_code))
            return got
        return None


@contextmanager
def running_cluster(folder, ca_bundle, heartbeat_url, with_slow_faults):
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(running_servers(with_slow_faults))
        servers = {
            "TOCSIN_DATABASE_URL": postgres.url,
            "TOCSIN_REDIS_URL": redis.url,
            "TOCSIN_HEARTBEAT_URL": heartbeat_url,
        }
        secrets = {"tocsin": {**servers, "TOCSIN_MASTER_KEY": "a master key for the campaign"}}
        settings = {"EGRESS_ALLOW": "127.0.0.1", "CA_BUNDLE": str(ca_bundle)}
        # The rules' own caps are what the books check.
        values = {"settings": {**settings, "JOBS_PER_HOUR": "1000000"}}
        hook = Pod("migrate", values, secrets, folder).start()
        assert hook.process.wait(120) == 0, hook.log
        roles = [role for role, count in ROLES.items() for _ in range(count)]
        pods = [Pod(role, values, secrets, folder) for role in roles]
        for pod in pods:
            pod.start()
            stack.callback(kill, pod)
        for pod in pods:
            pod.wait_until_alive()
        yield Cluster(postgres, redis, pods)
