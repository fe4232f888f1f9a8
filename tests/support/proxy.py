"""Debian's tinyproxy on loopback. It demands a login, and connects only to loopback names."""

import re
import subprocess
from contextlib import contextmanager

from tests.support.programs import debian_files, debian_program
from tests.support.waiting import eventually, free_port, is_listening

LOGIN = "tocsin:the-proxys-password"
# Only the proxy can resolve it, as in a network whose DNS knows no outside names.
OUTSIDE_NAME = "outside.test"


class RunningProxy:
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"http://{LOGIN}@127.0.0.1:{self.port}"
        self.log = folder / "log"

    def requests(self):
        """The method and target of each request so far."""
        return re.findall(r"Request \(file descriptor \d+\): (\S+ \S+)", self.log.read_text())


@contextmanager
def running_proxy(folder):
    folder.mkdir()
    proxy = RunningProxy(folder)
    (folder / "hosts").write_text(f"127.0.0.1 localhost {OUTSIDE_NAME}\n")
    (folder / "allowed").write_text(f"^localhost$\n^127.0.0.1$\n^{OUTSIDE_NAME}$\n")
    (folder / "config").write_text(
        f'Port {proxy.port}\nListen 127.0.0.1\nLogFile "{proxy.log}"\nLogLevel Connect\n'
        f'BasicAuth {LOGIN.replace(":", " ")}\nFilter "{folder}/allowed"\nFilterDefaultDeny Yes\n'
    )
    files, environment = debian_files("tinyproxy-bin")
    with_own_hosts = [
        *(debian_program("bubblewrap", "bwrap"), "--die-with-parent", "--dev-bind", "/", "/"),
        *("--ro-bind", folder / "hosts", "/etc/hosts"),
    ]
    command = [*with_own_hosts, files / "usr/bin/tinyproxy", "-d", "-c", folder / "config"]
    with subprocess.Popen(command, env=environment) as process:
        try:
            eventually(lambda: process.poll() is not None or is_listening(proxy.port))
            assert process.poll() is None
            yield proxy
        finally:
            process.kill()
