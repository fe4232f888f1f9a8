import subprocess

import pytest

from tests.support.programs import NTFY
from tests.support.waiting import eventually, free_port, is_listening
from tocsin.local.programs import installed


@pytest.fixture
def ntfy(tmp_path):
    port = free_port()
    (tmp_path / "server.yml").write_text(f"listen-http: 127.0.0.1:{port}\nlog-level: error")
    server = subprocess.Popen([installed(NTFY) / "ntfy", "serve", "-c", tmp_path / "server.yml"])
    eventually(lambda: is_listening(port))
    yield f"http://127.0.0.1:{port}"
    server.kill()
    server.wait()
