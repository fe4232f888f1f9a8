"""The real server, with senders that stall, give up or send a great deal at once."""

import http.client
import json
import select
import selectors
import socket
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.instance import Instance
from tocsin.gateway import THREADS

MIB = 1024 * 1024


@pytest.fixture(scope="module")
def instance(tmp_path_factory):
    started = Instance(tmp_path_factory.mktemp("stalls")).start()
    yield started
    started.stop()


@pytest.fixture
def begin_post(instance):
    """Sends a request's head and the start of its body, and returns the connection."""
    with ExitStack() as stack:

        def begin(path, *headers, start=b"{"):
            address = ("127.0.0.1", instance.port)
            connection = stack.enter_context(socket.create_connection(address, 60))
            head = [f"POST {path} HTTP/1.1", "Host: tocsin", *headers, "", ""]
            connection.sendall("\r\n".join(head).encode() + start)
            return connection

        yield begin


def answer_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response.status, response.read().decode()


def test_stalled_bodies_are_cut_off(instance, begin_post):
    hook = instance.source("stalled")
    form = "Content-Type: application/x-www-form-urlencoded"
    login = f"Authorization: Bearer {instance.token}"
    kinds = [
        (404, "No source has", "/hook/guessed", "Content-Length: 100"),
        (401, "Authorization", "/hook", "Content-Length: 100"),
        (401, "API token", "/api/v1/rules", "Content-Length: 100"),
        (503, "too slowly", hook.path, "Content-Length: 100"),
        (503, "too slowly", hook.path, f"Content-Length: {15 * MIB}"),
        (503, "too slowly", hook.path, "Transfer-Encoding: chunked"),
        (503, "too slowly", "/sign-in", "Content-Length: 100", form),
        (503, "too slowly", "/api/v1/rules", "Content-Length: 100", login),
    ]
    stalled = [
        (begin_post(*request, start=b"9"), status, cause)
        for status, cause, *request in kinds
        for _ in range(80)
    ]

    assert instance.send("GET", "/healthz", b"", {})[0] == 200
    assert hook.fire("Small")["name"] == "Small"
    assert hook.fire("Large", padding="x" * MIB)["name"] == "Large"
    for connection, status, cause in stalled:
        answered, text = answer_on(connection)
        assert (answered, cause in text) == (status, True), text
        assert connection.recv(1) == b""


def test_unfinished_bodies_hold_up_nobody(instance, begin_post):
    hook = instance.source("slow")
    slow = [begin_post(hook.path, f"Content-Length: {15 * MIB}") for _ in range(3 * THREADS)]

    with ThreadPoolExecutor(1) as pool:
        posting = pool.submit(hook.fire, "Small")
        # They keep sending, so no deadline frees a thread for the small post.
        while wait([posting], timeout=3).not_done:
            for connection in slow:
                connection.sendall(b" " * 65536)

    assert posting.result()["name"] == "Small"
    with selectors.DefaultSelector() as answers:
        for connection in slow:
            answers.register(connection, selectors.EVENT_READ)
        assert answers.select(0) == []


def test_a_body_that_ends_early_stores_nothing(instance, begin_post):
    hook = instance.source("cut", "log")
    line = b'{"message": "ALERT: half of a batch"}\n'
    connection = begin_post(hook.path, f"Content-Length: {2 * len(line)}", start=line)

    connection.shutdown(socket.SHUT_WR)
    connection.recv(1)

    hook.receipts({"message": "ALERT: whole"})
    assert [event["name"] for event in instance.items("/events?source=cut")] == ["whole"]


def test_many_large_posts_at_once_are_all_taken_in_bounded_memory(instance):
    hook = instance.source("large")
    body = json.dumps({"name": "Large", "padding": "x" * (15 * MIB)}).encode()
    servers = instance.child("serve").children()
    before = sum(server.memory_info().rss for server in servers)

    with ThreadPoolExecutor(32) as senders:
        posts = [senders.submit(hook.raw, body) for _ in range(32)]
        assert hook.fire("Small")["name"] == "Small"

    assert [post.result()[0] for post in posts] == [200] * 32
    assert sum(map(peak_memory, servers)) - before < 500 * MIB


def peak_memory(process):
    with Path(f"/proc/{process.pid}/status").open() as status:
        return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM"))


def test_a_backtests_progress_is_streamed(instance):
    headers = {"Authorization": f"Bearer {instance.token}", "Accept": "application/x-ndjson"}
    proposal = json.dumps({"config": {}, "since": "1s"})
    connection = http.client.HTTPConnection("127.0.0.1", instance.port, timeout=60)

    connection.request("POST", "/api/v1/config/backtest", proposal, headers)

    with connection.getresponse() as response:
        assert response.headers["Transfer-Encoding"] == "chunked"
        assert "report" in json.loads(response.readlines()[-1])
    connection.close()


def test_a_post_that_has_begun_is_answered_before_the_server_stops(instance, begin_post):
    hook = instance.source("last")
    server = instance.child("serve")
    connection = begin_post(hook.path, "Content-Length: 16", "Expect: 100-continue", start=b"")
    assert connection.recv(25) == b"HTTP/1.1 100 Continue\r\n\r\n"

    server.terminate()
    # Long enough for a server that would hang up to do so.
    assert select.select([connection], [], [], 1)[0] == []
    connection.sendall(b'{"name": "Last"}')

    assert answer_on(connection)[0] == 200
