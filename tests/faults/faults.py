"""Each fault is a context manager: entering strikes, and leaving lifts it.

It yields the least time for which it must last.
"""

import signal
import time
from contextlib import contextmanager, suppress
from functools import partial

import psutil

from tests.faults.cluster import ROLES
from tests.faults.processes import family_of, kill, signal_each, signal_family
from tests.faults.witness import MISBEHAVIOURS
from tests.support.waiting import eventually

# Past a lease, a sweep's lock and the timeout of an idle transaction.
LONG_PAUSE = 17
TRIES_TO_CATCH = 300

_HOLDS_LOCK = """
    SELECT FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND state = 'idle in transaction'
        AND state_change < now() - interval '40 ms'
"""
_HOLDS_LEASE = """
    SELECT FROM deliveries WHERE finished_at IS NULL
        AND leased_until BETWEEN now() + interval '14 s' AND now() + interval '14.6 s'
"""


def is_working(process):
    with suppress(psutil.NoSuchProcess):
        return any(psutil.Process(one.id).status() == "running" for one in process.threads())
    return False


class Faults:
    def __init__(self, cluster, scenario, witness, chance):
        self._cluster, self._scenario, self._witness = cluster, scenario, witness
        self._chance = chance
        self._struck = set()
        # In the order in which a round strikes: a holder is caught while all is still well.
        self.kinds = {
            "pause a lock holder": partial(self._pause, "api", _HOLDS_LOCK, 0.05),
            "pause a lease holder": partial(self._pause, "deliveries", _HOLDS_LEASE, 0.4),
            "pause a sweeper": partial(self._pause, "sweeps", "SELECT", 0),
            "pause a job worker": partial(self._pause, "jobs", "SELECT", 0),
            # Before the kills, because it needs an API and one may be paused already.
            "change the configuration": self._change_configuration,
            **{f"kill {role}": partial(self._kill, role) for role in ROLES},
            "kill a worker's children": self._kill_children,
            **{f"receivers {how.__name__}": partial(self._misbehave, how) for how in MISBEHAVIOURS},
            "fail Redis over": partial(self._fail_over, cluster.redis),
            "flush Redis": self._flush_redis,
            "restart Redis": partial(self._restart, cluster.redis, signal.SIGKILL),
            "fill Redis": self._fill_redis,
            "silence Redis": self._silence_redis,
            "cut Redis's connections in silence": self._forget_connections,
            "restart PostgreSQL": partial(self._restart, cluster.postgres, signal.SIGINT),
            "kill PostgreSQL": partial(self._restart, cluster.postgres, signal.SIGKILL),
            "fail PostgreSQL over": partial(self._fail_over, cluster.postgres),
        }

    @contextmanager
    def _victim(self, role):
        pod = self._chance.choice(
            [pod for pod in self._cluster.of(role) if pod not in self._struck]
        )
        self._struck.add(pod)
        try:
            yield pod
        finally:
            self._struck.remove(pod)

    @contextmanager
    def _kill(self, role):
        with self._victim(role) as pod:
            kill(pod)
            yield 1
            pod.start()

    @contextmanager
    def _kill_children(self):
        """As the kernel does when memory runs out. Their parent must replace them."""
        pod = self._chance.choice(self._cluster.of("deliveries") + self._cluster.of("sweeps"))
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(pod.process.pid).children():
                child.kill()
        yield 0

    @contextmanager
    def _pause(self, role, is_caught, seconds_to_tell):
        with self._victim(role) as pod:
            try:
                self._catch(pod, is_caught, seconds_to_tell)
                yield LONG_PAUSE
            finally:
                signal_family(pod.process, signal.SIGCONT)

    def _catch(self, pod, is_caught, seconds_to_tell):
        """Stop it at a moment when it holds something. Work comes in bursts, so wait for one."""
        members = family_of(pod.process)
        for _ in range(TRIES_TO_CATCH):
            eventually(lambda: any(map(is_working, members)), pause=0.001)
            time.sleep(0.01 * self._chance.random())
            signal_each(members, signal.SIGSTOP)
            time.sleep(seconds_to_tell)
            if self._cluster.sql(is_caught):
                return
            signal_each(members, signal.SIGCONT)
            time.sleep(0.05)
        raise AssertionError(f"{pod.component} was never caught holding anything")

    @contextmanager
    def _change_configuration(self):
        self._scenario.change_configuration(self._chance)
        yield 0

    @contextmanager
    def _misbehave(self, how):
        self._witness.misbehaviour = how
        # Another may follow, so this one has its turn first.
        time.sleep(1)
        yield 6
        self._witness.misbehaviour = None

    @contextmanager
    def _flush_redis(self):
        self._cluster.redis.primary.admin.flushall()
        yield 0

    @contextmanager
    def _fill_redis(self):
        with self._cluster.redis.primary.full():
            yield 8

    @contextmanager
    def _fail_over(self, servers):
        servers.fail_over()
        yield 0

    @contextmanager
    def _silence_redis(self):
        """It keeps its connections open, and answers none."""
        process = self._cluster.redis.primary.child.process
        process.send_signal(signal.SIGSTOP)
        yield 8
        process.send_signal(signal.SIGCONT)

    @contextmanager
    def _forget_connections(self):
        self._cluster.redis.relay.forget_connections()
        yield 0

    @contextmanager
    def _restart(self, servers, number):
        server = servers.primary
        process = server.child.process
        if number == signal.SIGKILL:
            signal_family(process, number)
        else:
            process.send_signal(number)
        eventually(lambda: process.poll() is not None)
        time.sleep(1 + self._chance.random())
        server.start()
        yield 0
