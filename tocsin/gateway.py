"""Runs the Flask application behind Granian's asynchronous interface, RSGI.

Under Granian's own WSGI, a thread waits for each body with no deadline, so a few senders that
stall take every thread. Here a request gets a thread only once its body has arrived.
"""

import asyncio
import io
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from wsgiref.types import WSGIEnvironment

from flask import Flask
from granian.rsgi import HTTPProtocol, ProtocolClosed, Scope

from api import blueprint, small_posts
from api.admission import Caller, identify, is_known_sender
from app.base.errors import DomainError, TooLarge
from app.domain.sources.body import LARGEST_BODY
from app.domain.sources.content import unpacked
from tocsin.bodies import Body, BodyBuffer

KIB, MIB = 1024, 1024 * 1024

# Many threads, because most of them are only waiting for a shared commit.
THREADS = 32
# Parsing takes several times a body's size, so large bodies get a small, separate thread pool.
LARGE_BODY = 256 * KIB
THREADS_FOR_LARGE_BODIES = 2

_HAS_UNREAD_BODY = "tocsin.has_unread_body"


class Gateway:
    """One for each server process."""

    def __init__(self, app: Flask) -> None:
        self._app = app
        self._threads = ThreadPoolExecutor(THREADS, "request")
        self._large_body_threads = ThreadPoolExecutor(THREADS_FOR_LARGE_BODIES, "large-request")
        # Separate, so that callers without a token cannot fill the senders' buffer.
        self._buffers = {
            Caller.SENDER: BodyBuffer(capacity=32 * MIB, small_size=LARGE_BODY),
            Caller.API_CLIENT: BodyBuffer(capacity=8 * MIB, small_size=LARGE_BODY),
            Caller.VISITOR: BodyBuffer(capacity=8 * MIB, small_size=16 * KIB),
        }

    async def __rsgi__(self, scope: Scope, protocol: HTTPProtocol) -> None:
        environ = _environ_of(scope)
        expected_size = _expected_size(environ)
        if expected_size == 0:
            await self._answer(environ, io.BytesIO(), protocol, self._threads)
            return
        try:
            caller = await self._identify(environ)
        except Exception as refusal:
            await self._answer_unread(environ, refusal, protocol)
            return
        largest_size = LARGEST_BODY if caller is Caller.SENDER else blueprint.LARGEST_BODY
        body, buffer = Body(expected_size, largest_size), self._buffers[caller]
        with buffer.holding(body):
            try:
                await buffer.receive(body, protocol)
            except Exception as failure:
                await self._answer_unread(environ, failure, protocol)
                return
            environ[_HAS_UNREAD_BODY] = body.size > largest_size
            content = io.BytesIO(body.take())
            if caller is Caller.SENDER and await self._answer_small(environ, content, protocol):
                return
            is_large = body.size > LARGE_BODY or _unpacks_large(environ, content)
            threads = self._large_body_threads if is_large else self._threads
            await self._answer(environ, content, protocol, threads)

    async def _identify(self, environ: WSGIEnvironment) -> Caller:
        if is_known_sender(self._app, environ):
            return Caller.SENDER
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads, identify, self._app, environ)

    async def _answer_small(
        self, environ: WSGIEnvironment, content: io.BytesIO, protocol: HTTPProtocol
    ) -> bool:
        try:
            accepted = await small_posts.accept(self._app, environ, content.getvalue())
        except Exception as failure:
            await self._answer(environ, _FailedBody(failure), protocol, self._threads)
            return True
        if accepted is not None:
            protocol.response_bytes(200, accepted.headers, accepted.body)
        return accepted is not None

    async def _answer_unread(
        self, environ: WSGIEnvironment, reason: Exception, protocol: HTTPProtocol
    ) -> None:
        environ[_HAS_UNREAD_BODY] = True
        await self._answer(environ, _FailedBody(reason), protocol, self._threads)

    async def _answer(
        self,
        environ: WSGIEnvironment,
        body: io.IOBase,
        protocol: HTTPProtocol,
        threads: ThreadPoolExecutor,
    ) -> None:
        environ["wsgi.input"] = body
        loop = asyncio.get_running_loop()
        # Closed here, because a request's objects live on until the garbage collector runs.
        with body:
            stream = await loop.run_in_executor(threads, self._run_app, environ, protocol)
        if stream is not None:
            await self._send_stream(stream, protocol)

    def _run_app(self, environ: WSGIEnvironment, protocol: HTTPProtocol) -> "_Response | None":
        """Send the response from this thread, or return it if it is a stream."""
        response = _Response(self._app, environ)
        if environ.get(_HAS_UNREAD_BODY):
            # The server is about to close it, and the client must not send another request.
            response.headers.append(("Connection", "close"))
        if response.is_stream:
            return response
        try:
            protocol.response_bytes(response.status, response.headers, b"".join(response.chunks))
        finally:
            response.close()
        return None

    async def _send_stream(self, response: "_Response", protocol: HTTPProtocol) -> None:
        loop = asyncio.get_running_loop()
        transport = protocol.response_stream(response.status, response.headers)
        try:
            with suppress(ProtocolClosed):
                while chunk := await loop.run_in_executor(self._threads, response.next_chunk):
                    await transport.send_bytes(chunk)
        finally:
            await loop.run_in_executor(self._threads, response.close)


class _Response:
    """The application's answer to one request."""

    def __init__(self, app: Flask, environ: WSGIEnvironment) -> None:
        self.status = 500
        self.headers: list[tuple[str, str]] = []
        self._content = app(environ, self._start)
        self.chunks = filter(None, self._content)

    @property
    def is_stream(self) -> bool:
        has_length = any(name == "Content-Length" for name, _ in self.headers)
        return not has_length and self.status not in (204, 304)

    def next_chunk(self) -> bytes:
        return next(self.chunks, b"")

    def close(self) -> None:
        if hasattr(self._content, "close"):
            self._content.close()

    def _start(self, status: str, headers: list[tuple[str, str]], _error: Any = None) -> Any:
        self.status, self.headers = int(status[:3]), headers


class _FailedBody(io.IOBase):
    """Raises the reason in the route that reads it, which then answers in its usual form."""

    def __init__(self, reason: Exception) -> None:
        self._reason = reason

    def read(self, _size: int = -1) -> bytes:
        raise self._reason


def _unpacks_large(environ: WSGIEnvironment, content: io.BytesIO) -> bool:
    if encodings := environ.get("HTTP_CONTENT_ENCODING"):
        try:
            unpacked(content.getvalue(), encodings, LARGE_BODY)
        except DomainError as refusal:
            return isinstance(refusal, TooLarge)
    return False


def _expected_size(environ: WSGIEnvironment) -> int | None:
    if "HTTP_TRANSFER_ENCODING" in environ:
        return None
    return int(environ.get("CONTENT_LENGTH", 0))


def _environ_of(scope: Scope) -> WSGIEnvironment:
    server_name, _, server_port = scope.server.rpartition(":")
    environ: WSGIEnvironment = {
        "REQUEST_METHOD": scope.method,
        "SCRIPT_NAME": "",
        "PATH_INFO": scope.path.encode().decode("latin-1"),
        "QUERY_STRING": scope.query_string.encode().decode("latin-1"),
        "SERVER_NAME": server_name.strip("[]"),
        "SERVER_PORT": server_port,
        "SERVER_PROTOCOL": f"HTTP/{scope.http_version}",
        "REMOTE_ADDR": scope.client.rpartition(":")[0].strip("[]"),
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope.scheme,
        "wsgi.errors": sys.stderr,
        "wsgi.input_terminated": True,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
    }
    for name, value in scope.headers.items():
        # Otherwise X_Forwarded_For, which proxies pass on, could pose as X-Forwarded-For.
        if "_" in name:
            continue
        key = name.upper().replace("-", "_")
        if key in ("CONTENT_LENGTH", "CONTENT_TYPE"):
            environ[key] = value
        elif (key := f"HTTP_{key}") in environ:
            environ[key] += f"{'; ' if name == 'cookie' else ','}{value}"
        else:
            environ[key] = value
    return environ
