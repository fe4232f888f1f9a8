"""Several of each role, as the chart runs them, on a PostgreSQL and a Redis of their own."""

import itertools
import signal
import subprocess
from contextlib import ExitStack, closing, contextmanager, suppress

import psutil
import psycopg2
import requests
from psycopg2.extras import NamedTupleCursor

from tests.faults.relay import Relay
from tests.support.chart import Pod
from tests.support.client import Client
from tests.support.servers import running_postgres, running_redis
from tests.support.waiting import eventually

ROLES = {"api": 2, "deliveries": 2, "sweeps": 2, "probes": 1, "jobs": 2, "beat": 2}
# As a sender behind a load balancer would, it gives up on one API and tries the other.
PATIENCE_SECONDS = 3


class Cluster(Client):
    def __init__(self, postgres, redis, relay, pods):
        self.postgres, self.redis, self.relay, self.pods = postgres, redis, relay, pods
        command = pods[0].command("admin-token")
        self.token = subprocess.check_output(command, env=pods[0].environment, text=True).strip()
        self.server_errors = []
        self._apis = itertools.cycle(self.of("api"))

    def of(self, role):
        return [pod for pod in self.pods if pod.component == role]

    def send(self, method, path, body, headers):
        """It tries until an API answers with something other than 503."""

        def answer():
            with suppress(requests.RequestException), requests.Session() as session:
                session.trust_env = False
                url = next(self._apis).url + path
                got = session.request(
                    method, url, data=body, headers=headers, timeout=PATIENCE_SECONDS
                )
                if got.status_code < 500:
                    return got.status_code, got.content and got.json()
                if got.status_code != 503:
                    self.server_errors.append((path, got.status_code))
            return None

        return eventually(answer, 120)

    def sql(self, statement, **parameters):
        with closing(psycopg2.connect(self.postgres.url, cursor_factory=NamedTupleCursor)) as link:
            cursor = link.cursor()
            cursor.execute(statement, parameters)
            return cursor.fetchall()


def family_of(process):
    """One of the campaign's own processes, and all that it started."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


def signal_each(members, number):
    for member in members:
        with suppress(psutil.NoSuchProcess):
            member.send_signal(number)


def signal_family(process, number):
    signal_each(family_of(process), number)


def kill(pod):
    signal_family(pod.process, signal.SIGKILL)
    pod.process.wait()


@contextmanager
def running_cluster(folder, ca_bundle):
    with ExitStack() as stack:
        postgres = stack.enter_context(running_postgres())
        redis = stack.enter_context(running_redis())
        target = redis.server.socket_path
        relay = stack.enter_context(Relay(target.with_name("relay.sock"), target).running())
        servers = {"TOCSIN_DATABASE_URL": postgres.url, "TOCSIN_REDIS_URL": f"unix://{relay.path}"}
        secrets = {"tocsin": {**servers, "TOCSIN_MASTER_KEY": "a master key for the campaign"}}
        values = {"settings": {"EGRESS_ALLOW": "127.0.0.1", "CA_BUNDLE": str(ca_bundle)}}
        hook = Pod("migrate", values, secrets, folder).start()
        assert hook.process.wait(120) == 0, hook.log
        roles = [role for role, count in ROLES.items() for _ in range(count)]
        pods = [Pod(role, values, secrets, folder) for role in roles]
        for pod in pods:
            pod.start()
            stack.callback(kill, pod)
        for pod in pods:
            pod.wait_until_alive()
        yield Cluster(postgres, redis, relay, pods)
