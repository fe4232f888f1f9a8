"""Redis as companies run it: on a port, with TLS, replicas, Sentinels or in cluster mode."""

import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from redis import Redis, RedisError

from tests.support.waiting import eventually, free_port
from tocsin.local.child import Child
from tocsin.local.programs import VALKEY, installed

PRIMARY_NAME = "tocsin"


class RedisNode:
    """Tocsin connects to its port. The test manages it through its socket."""

    def __init__(self, folder, lines, certificate, password, options):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.socket_path = folder / "redis.sock"
        self.admin = Redis(unix_socket_path=str(self.socket_path), password=password, retry=None)
        lines = [
            "bind 127.0.0.1",
            f"unixsocket {self.socket_path}",
            *(self._tls(folder, certificate) if certificate else [f"port {self.port}"]),
            *([f'requirepass "{password}"'] if password else []),
            *lines,
        ]
        (folder / "redis.conf").write_text("\n".join(lines))
        command = [installed(VALKEY) / "valkey-server", folder / "redis.conf", *options]
        self.child = Child("redis", command, folder=folder)

    def _tls(self, folder, certificate):
        path = folder / "certificate.pem"
        certificate.private_key_and_cert_chain_pem.write_to_path(path)
        files = [f"tls-cert-file {path}", f"tls-key-file {path}"]
        return ["port 0", f"tls-port {self.port}", "tls-auth-clients no", *files]

    def start(self):
        self.child.start(output=subprocess.DEVNULL)
        eventually(self._answers)

    def _answers(self):
        assert self.child.is_running
        with suppress(RedisError):
            return self.admin.ping()
        return False

    def follow(self, primary):
        self.admin.replicaof("127.0.0.1", primary.port)

    def wait_until_in_step(self):
        eventually(lambda: self.admin.info("replication").get("master_link_status") == "up")

    def promote(self):
        self.admin.replicaof("NO", "ONE")

    @contextmanager
    def full(self):
        self.admin.config_set("maxmemory", 1)
        yield
        self.admin.config_set("maxmemory", 0)


def running_node(*lines, certificate=None, password=None):
    defaults = ['save ""', "repl-diskless-sync-delay 0", f'masterauth "{password or ""}"']
    return _running([*defaults, *lines], certificate, password)


def running_sentinel(primary, *lines, certificate=None, password=None):
    watch = [
        f"sentinel monitor {PRIMARY_NAME} 127.0.0.1 {primary.port} 1",
        f"sentinel down-after-milliseconds {PRIMARY_NAME} 2000",
        f"sentinel failover-timeout {PRIMARY_NAME} 5000",
    ]
    return _running([*watch, *lines], certificate, password, "--sentinel")


@contextmanager
def _running(lines, certificate, password, *options):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        node = RedisNode(Path(folder), lines, certificate, password, options)
        try:
            node.start()
            yield node
        finally:
            node.admin.close()
            node.child.kill()
