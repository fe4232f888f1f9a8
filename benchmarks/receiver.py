"""nginx with TLS and keep-alive, logging when each message arrives."""

import os
import subprocess
import time
from contextlib import contextmanager

import trustme

from tests.support.waiting import eventually, free_port, is_listening
from tocsin.local.programs import installed

CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 16384; }}
http {{
    log_format arrival '$msec';
    access_log arrivals.log arrival buffer=64k flush=50ms;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    keepalive_requests 1000000;
    server {{
        listen 127.0.0.1:{port} ssl backlog=4096;
        ssl_certificate server.pem;
        ssl_certificate_key server.pem;
        location / {{ return 200; }}
    }}
}}
"""


class Receiver:
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca_bundle = folder / "ca.pem"
        self._folder = folder
        self._log = folder / "arrivals.log"
        folder.mkdir()
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_bundle)
        certificate = authority.issue_cert("127.0.0.1")
        certificate.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        (folder / "nginx.conf").write_text(CONFIGURATION.format(port=self.port))

    @contextmanager
    def running(self):
        program = installed("nginx").parent / "sbin" / "nginx"
        # As root, nginx looks for a group named nobody unless it is told otherwise.
        account = ["-g", "user root;"] if os.geteuid() == 0 else []
        options = ["-p", self._folder, "-c", "nginx.conf", "-e", "stderr", *account]
        process = subprocess.Popen([program, *options])
        try:
            eventually(lambda: is_listening(self.port))
            yield self
        finally:
            process.kill()
            process.wait()

    def wait_for(self, count, seconds=300):
        """The time at which the last of that many messages arrived."""
        # Every line has the same length, so the file need not be read while the clock runs.
        line = len(f"{time.time():.3f}\n")
        eventually(lambda: self._log.stat().st_size >= count * line, seconds)
        return self.arrivals()[count - 1]

    def arrivals(self):
        return [float(line) for line in self._log.read_text().split()]


def running_receiver(folder):
    return Receiver(folder).running()
