"""A real ntfy server on loopback."""

import subprocess
from contextlib import contextmanager

from tests.support.programs import NTFY
from tests.support.waiting import eventually, free_port, is_listening
from tocsin.local.programs import installed


@contextmanager
def running_ntfy(folder):
    port = free_port()
    (folder / "server.yml").write_text(f"listen-http: 127.0.0.1:{port}\nlog-level: error")
    server = subprocess.Popen([installed(NTFY) / "ntfy", "serve", "-c", folder / "server.yml"])
    try:
        eventually(lambda: is_listening(port))
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()
