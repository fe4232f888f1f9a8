"""How long one pass of a sweep takes, by Tocsin's own clock."""

import re
import socket
from contextlib import ExitStack, contextmanager

import requests

from benchmarks.receiver import running_receiver
from tests.support.instance import Instance
from tests.support.waiting import eventually

TARGETS = 1000
HANGING = TARGETS // 10


def check_sweep(folder):
    """Half tcp and half https, with the default timeout of 2 seconds."""
    answering = (TARGETS - HANGING) // 2
    with (
        _started(folder) as (instance, site),
        _ports(answering) as open_ports,
        _ports(HANGING, are_full=True) as holes,
    ):
        tcp = [f"127.0.0.1:{port}" for port in open_ports + holes[::2]]
        https = [f"{site.url}/{n}" for n in range(answering)]
        https += [f"https://127.0.0.1:{port}/" for port in holes[1::2]]
        return {"check sweep, s": _time_checks(instance, {"tcp": tcp, "http": https})}


def evaluator_pass(folder):
    """The worst case: a thousand certificates all fire in one pass."""
    with _started(folder) as (instance, site):
        _time_checks(instance, {"http": [f"{site.url}/{n}" for n in range(TARGETS)]})
        before = _seconds_spent(instance, "monitors")
        instance.patch("/monitors/certificate-expiry", {"threshold": 10**6})
        eventually(lambda: instance.count("/alerts?source=monitor") == TARGETS)
        return {"evaluator, s": eventually(lambda: _seconds_spent(instance, "monitors") - before)}


def _time_checks(instance, targets):
    # Just after a pass, so that the next one finds every check due.
    idle = _seconds_spent(instance, "checks")
    before = eventually(lambda: (spent := _seconds_spent(instance, "checks")) > idle and spent)
    for kind, listed in targets.items():
        instance.post("/checks", {"name": kind, "kind": kind, "targets": listed, "interval": "1h"})
    seconds = eventually(lambda: _seconds_spent(instance, "checks") - before)
    results = [s["result"] for check in instance.items("/checks") for s in check["states"]]
    assert len(results) == TARGETS and results.count("up") >= TARGETS - HANGING, results.count("up")
    return seconds


def _seconds_spent(instance, sweep):
    metrics = requests.get(f"{instance.url}/metrics", timeout=60).text
    pattern = rf'^tocsin_sweep_duration_seconds_sum{{.*sweep="{sweep}".*}} (\S+)'
    return sum(map(float, re.findall(pattern, metrics, re.MULTILINE)))


@contextmanager
def _started(folder):
    with running_receiver(folder / "nginx") as site:
        settings = {"ca_bundle": site.ca_bundle, "egress_allow": "127.0.0.1"}
        instance = Instance(folder, evaluate_interval="10s", **settings).start()
        try:
            yield instance, site
        finally:
            instance.stop()


@contextmanager
def _ports(count, *, are_full=False):
    """A connection to a port whose queue is full neither succeeds nor fails."""
    with ExitStack() as stack:
        ports = []
        for _ in range(count):
            server = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=0))
            if are_full:
                stack.enter_context(socket.create_connection(server.getsockname()))
            ports.append(server.getsockname()[1])
        yield ports
