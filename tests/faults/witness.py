"""What the receivers saw, and the ways in which they misbehave."""

import itertools
import socket
import struct
import time
from typing import NamedTuple

# Longer than Tocsin waits.
PATIENCE_SECONDS = 8
HEARTBEAT_PATH = "/heartbeat"


class Arrival(NamedTuple):
    channel: str
    id: int
    event: str
    alert_id: int | None
    number: int | None
    # The request that carried it. A group's has several.
    request: int


class Witness:
    def __init__(self, receiver):
        self.arrivals = []
        self.heartbeats = 0
        # What the channel named all was told directly about PostgreSQL: fired or resolved.
        self.database_notices = []
        self.misbehaviour = None
        self._receiver = receiver
        self._probes, self._requests = itertools.count(), itertools.count()
        receiver.answer = self._answer

    def _answer(self, received):
        # A long campaign sends too much to keep whole.
        self._receiver.attempts.clear()
        self._receiver.accepted.clear()
        if received.path == HEARTBEAT_PATH:
            self.heartbeats += 1
            return 200
        if received.path == "/flapping":
            return 200 if next(self._probes) // 3 % 2 else 503
        misbehaviour = self.misbehaviour
        # An endless answer begins with 200, so that message has been taken.
        if misbehaviour in (None, answer_endlessly):
            self._note(received)
        if misbehaviour:
            misbehaviour(received.connection)
            raise ConnectionAbortedError
        return 200

    def _note(self, received):
        body, request = received.body, next(self._requests)
        for message in body.get("messages") or [{**body, "id": received.id}]:
            if message["id"] < 0:
                if received.path == "/all":
                    self.database_notices.append(message["event"])
                continue
            about = message.get("alert") or {}
            number = (
                about.get("labels", {}).get("number") if about.get("source") == "prod" else None
            )
            fields = (message["id"], message["event"], about.get("id"), number and int(number))
            self.arrivals.append(Arrival(received.path[1:], *fields, request))


def hang(connection):
    time.sleep(PATIENCE_SECONDS)


def trickle(connection):
    for byte in b"HTTP/1.1 200 OK\r\n"[: 2 * PATIENCE_SECONDS]:
        connection.sendall(bytes([byte]))
        time.sleep(0.5)


def reset(connection):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    socket.close(connection.detach())


def refuse(connection):
    connection.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")


def answer_endlessly(connection):
    connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        connection.sendall(b"4000\r\n" + b"x" * 0x4000 + b"\r\n")


MISBEHAVIOURS = (hang, trickle, reset, refuse, answer_endlessly)
