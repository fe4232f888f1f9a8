"""Does a port accept a connection?"""

import errno
import selectors
import socket
import time
from dataclasses import dataclass
from datetime import timedelta

from app.base.egress.policy import Address
from app.base.secrets import Secrets
from app.base.settings import Settings
from app.domain.watches.check import DOWN, UP, Answer
from app.domain.watches.check_kinds import TcpCheck
from app.watch.checks.probing import OnAnswer, ResolvingProber, could_not_run


@dataclass
class _Attempt:
    """Tries each address in turn, and gives each an equal part of the timeout."""

    addresses: tuple[Address, ...]
    port: int
    seconds_each: float
    on_answer: OnAnswer
    position: int = 0
    began: float = 0


class TcpProber(ResolvingProber[TcpCheck]):
    def __init__(self, settings: Settings, secrets: Secrets) -> None:
        super().__init__(settings, secrets)
        self._selector = selectors.DefaultSelector()
        self._connecting: dict[socket.socket, _Attempt] = {}

    def start_at(
        self, check: TcpCheck, addresses: tuple[Address, ...], port: int, on_answer: OnAnswer
    ) -> None:
        seconds_each = check.timeout.total_seconds() / len(addresses)
        self._connect(_Attempt(addresses, port, seconds_each, on_answer))

    def advance(self) -> None:
        super().advance()
        # Read first, so that a connection made in time counts however late it is looked at.
        now = time.monotonic()
        ready = {key.fileobj for key, _ in self._selector.select(0)}
        for connection, attempt in list(self._connecting.items()):
            if connection in ready:
                error = connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
                self._end(connection, has_connected=not error)
            elif now > attempt.began + attempt.seconds_each:
                self._end(connection, has_connected=False)

    def close(self) -> None:
        self._selector.close()
        for connection in self._connecting:
            connection.close()

    def _connect(self, attempt: _Attempt) -> None:
        address = attempt.addresses[attempt.position]
        try:
            connection = socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET)
        except OSError as error:
            attempt.on_answer(could_not_run(error))
            return
        connection.setblocking(False)
        attempt.began = time.monotonic()
        if connection.connect_ex((str(address), attempt.port)) in (0, errno.EINPROGRESS):
            self._connecting[connection] = attempt
            self._selector.register(connection, selectors.EVENT_WRITE)
        else:
            connection.close()
            self._try_next(attempt)

    def _end(self, connection: socket.socket, *, has_connected: bool) -> None:
        attempt = self._connecting.pop(connection)
        self._selector.unregister(connection)
        connection.close()
        if has_connected:
            address = attempt.addresses[attempt.position]
            elapsed = timedelta(seconds=time.monotonic() - attempt.began)
            attempt.on_answer(Answer(UP, "connected", address, elapsed=elapsed))
        else:
            self._try_next(attempt)

    def _try_next(self, attempt: _Attempt) -> None:
        attempt.position += 1
        if attempt.position < len(attempt.addresses):
            self._connect(attempt)
        else:
            attempt.on_answer(Answer(DOWN, "connection failed", attempt.addresses[0]))
