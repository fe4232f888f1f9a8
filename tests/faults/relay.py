"""Stands between the roles and a server's Unix socket, as a network does."""

import ctypes
import socket
import struct
import threading
from contextlib import contextmanager, suppress

_SO_ATTACH_FILTER, _SO_DETACH_FILTER = 26, 27
# A socket filter of one instruction: keep 0 bytes of the packet.
_DROP_ALL = ctypes.create_string_buffer(struct.pack("HBBI", 0x06, 0, 0, 0))


class Relay:
    def __init__(self, destination):
        self.destination = destination
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        # Accepted sockets inherit these. With keepalives it drops clients that left during a cut.
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 30)
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 5)
        self._clients = set()
        self._era = 0
        self._is_passable = threading.Event()
        self._is_passable.set()

    def forget_connections(self):
        """As after a failover: those that are open get no answer and no end, and new ones work."""
        self._era += 1

    @contextmanager
    def cut_off(self):
        """The kernel drops each packet unacknowledged, as a firewall does. It takes no root."""
        self._is_passable.clear()
        self._set_on_all(_SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(_DROP_ALL)))
        try:
            yield
        finally:
            self._set_on_all(_SO_DETACH_FILTER, 0)
            self._is_passable.set()

    def _set_on_all(self, option, value):
        self._listener.setsockopt(socket.SOL_SOCKET, option, value)
        for client in list(self._clients):
            with suppress(OSError):
                client.setsockopt(socket.SOL_SOCKET, option, value)

    @contextmanager
    def running(self):
        with self._listener:
            _in_background(self._accept)
            try:
                yield self
            finally:
                self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        while True:
            _in_background(self._serve, self._listener.accept()[0], self._era)

    def _serve(self, client, era):
        self._clients.add(client)
        try:
            with client, socket.socket(socket.AF_UNIX) as server:
                server.connect(str(self.destination))
                _in_background(self._pass_on, server, client, era)
                self._pass_on(client, server, era)
                server.shutdown(socket.SHUT_RDWR)
        finally:
            self._clients.remove(client)

    def _pass_on(self, source, sink, era):
        with suppress(OSError):
            while chunk := source.recv(65536):
                self._is_passable.wait()
                if era == self._era:
                    sink.sendall(chunk)
        self._is_passable.wait()
        if era == self._era:
            sink.shutdown(socket.SHUT_RDWR)


def _in_background(work, *arguments):
    def quietly():
        with suppress(OSError):
            work(*arguments)

    threading.Thread(target=quietly, daemon=True).start()
