"""Stands between the roles and Redis, as a network does."""

import socket
import threading
from contextlib import contextmanager, suppress


class Relay:
    def __init__(self, path, destination):
        self.path = path
        self._destination = str(destination)
        self._era = 0

    def forget_connections(self):
        """As after a failover: those that are open get no answer and no end, and new ones work."""
        self._era += 1

    @contextmanager
    def running(self):
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(self.path))
            listener.listen(256)
            _in_background(self._accept, listener)
            yield self
            listener.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener):
        while True:
            _in_background(self._serve, listener.accept()[0], self._era)

    def _serve(self, client, era):
        with client, socket.socket(socket.AF_UNIX) as server:
            server.connect(self._destination)
            _in_background(self._pass_on, server, client, era)
            self._pass_on(client, server, era)
            server.shutdown(socket.SHUT_RDWR)

    def _pass_on(self, source, sink, era):
        with suppress(OSError):
            while chunk := source.recv(65536):
                if era == self._era:
                    sink.sendall(chunk)
        if era == self._era:
            sink.shutdown(socket.SHUT_RDWR)


def _in_background(work, *arguments):
    def quietly():
        with suppress(OSError):
            work(*arguments)

    threading.Thread(target=quietly, daemon=True).start()
