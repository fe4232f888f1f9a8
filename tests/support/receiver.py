"""A webhook receiver on loopback, over real TLS, that checks signatures as the docs say to."""

import hashlib
import hmac
import json
import socket
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.waiting import free_port


@dataclass
class Received:
    path: str
    headers: Message
    raw: bytes
    connection: socket.socket
    method: str = "POST"

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def id(self):
        return int(self.headers["Tocsin-Event-Id"])

    @property
    def news(self):
        return self.body["event"], self.body["alert"]["title"]

    def is_signed_with(self, secret):
        timestamp = self.headers["Tocsin-Timestamp"]
        digest = hmac.new(secret.encode(), f"{timestamp}.".encode() + self.raw, hashlib.sha256)
        is_fresh = abs(time.time() - int(timestamp)) < 300
        return is_fresh and f"v1={digest.hexdigest()}" in self.headers["Tocsin-Signature"].split(
            ","
        )


class Receiver:
    def __init__(self, authority=None, **certificate):
        self.port = free_port()
        self.url = f"{'https' if authority else 'http'}://127.0.0.1:{self.port}"
        self.attempts = []
        self.accepted = []
        # Returns a status, or a status and headers, or with a body too.
        self.answer = lambda received: 200
        self.authority = authority
        self._tls = None
        if authority:
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1", "localhost", **certificate).configure_cert(self._tls)
        self._server = None

    def news(self, path=None):
        return [one.news for one in self.accepted if path in (None, one.path)]

    def start(self):
        self._server = _Server(self)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            for connection in self._server.connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            self._server = None


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, receiver):
        super().__init__(("127.0.0.1", receiver.port), _Handler)
        self.receiver = receiver
        self.connections = []

    def get_request(self):
        connection, address = super().get_request()
        if tls := self.receiver._tls:
            connection = tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        self.connections.append(connection)
        return connection, address

    def handle_error(self, request, client_address):
        """Clients that hang up or distrust the certificate are part of the tests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        receiver = self.server.receiver
        length = int(self.headers.get("Content-Length", 0))
        received = Received(
            self.path, self.headers, self.rfile.read(length), self.connection, self.command
        )
        if len(received.raw) < length:
            return
        receiver.attempts.append(received)
        self._reply(received, *_as_tuple(receiver.answer(received)))

    def do_GET(self):
        self.do_POST()

    def do_PUT(self):
        self.do_POST()

    def _reply(self, received, status, headers=None, body=b""):
        if 200 <= status < 300:
            self.server.receiver.accepted.append(received)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def _as_tuple(answer):
    return answer if isinstance(answer, tuple) else (answer,)
