import itertools
import os
import socket
import time
from contextlib import suppress

# Below the ports that the kernel hands out, so that none is taken before its server has started.
# Each of pytest's workers has a block of its own.
_BLOCK = 1000
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_FIRST_PORT = 20_000 + _WORKER % 12 * _BLOCK
_turns = itertools.count(os.getpid())


def eventually(condition, seconds=60, pause=0.05):
    """Wait for other processes. Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(pause)
    return value


def free_port():
    for turn in itertools.islice(_turns, _BLOCK):
        port = _FIRST_PORT + turn % _BLOCK
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def is_listening(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0
