"""A real API, whose processes may grow by only so much."""

import itertools
import json
from contextlib import suppress

import psutil
import requests

MIB = 1024 * 1024
ALLOWANCE = 400 * MIB


def stream(mebibytes):
    """With no Content-Length, so it can be refused only by counting."""
    return itertools.chain([b'{"name": "'], itertools.repeat(b"x" * MIB, mebibytes))


def past_a_limit():
    yield b" " * (17 * MIB)
    yield b"[" * (15 * MIB)
    yield b"[" * 900_000
    yield b'{"a":' * 150_000
    yield b"[" + b"{}," * (5 * MIB) + b"{}]"
    yield json.dumps([{"name": "x", "message": "ALERT: x"}] * 20_001).encode()


def test_bodies_past_each_limit_are_refused_under_a_memory_cap(new_instance):
    instance = new_instance().start()
    hooks = [instance.source(kind, kind).path for kind in ("generic", "log")]
    ping = instance.post("/heartbeats", {"name": "backup", "period": "1h"})["ping_path"]
    servers = instance.child("serve").children()
    for process in servers:
        cap = process.memory_info().data + ALLOWANCE
        process.rlimit(psutil.RLIMIT_DATA, (cap, cap))
    session = requests.Session()
    session.trust_env = False
    session.headers["Authorization"] = f"Bearer {instance.token}"
    session.headers["Content-Type"] = "application/x-www-form-urlencoded"

    for path in (*hooks, "/api/v1/rules", "/api/v1/config/apply"):
        for body in past_a_limit():
            status, answer = instance.send("POST", path, body, session.headers)
            assert status in (400, 413, 422), (path, body[:20], answer)
    for path in (*hooks, ping, "/api/v1/rules", "/sign-in", "/approve/1/guessed"):
        # It may hang up before the sender has finished.
        with suppress(requests.ConnectionError):
            assert session.post(instance.url + path, stream(1024), timeout=60).status_code < 500

    assert instance.child("serve").children() == servers
    assert "MemoryError" not in instance.output
    assert instance.count("/alerts") == 0
    assert instance.source().fire()["status"] == "firing"
