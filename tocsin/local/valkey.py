"""A private Valkey, reachable only through a Unix socket. It keeps nothing on disk."""

import socket
from pathlib import Path

from tocsin.local.child import Child


class Valkey:
    def __init__(self, program: Path, run_folder: Path) -> None:
        self._program = program
        self._folder = run_folder
        self.socket_path = run_folder / "valkey.sock"
        self.url = f"redis+socket://{self.socket_path}"

    def child(self) -> Child:
        settings = {
            "port": "0",
            "unixsocket": str(self.socket_path),
            "unixsocketperm": "700",
            "save": "",
            "appendonly": "no",
            "maxmemory-policy": "noeviction",
            "loglevel": "warning",
            # It warns at every start about kernel settings that matter only for saving.
            "logfile": str(self._folder / "valkey.log"),
        }
        options = [part for name, value in settings.items() for part in (f"--{name}", value)]
        return Child("valkey", [self._program, *options], folder=self._folder)

    def is_ready(self) -> bool:
        with socket.socket(socket.AF_UNIX) as connection:
            return connection.connect_ex(str(self.socket_path)) == 0
