"""Real git servers on loopback: over https, and behind Debian's sshd."""

import os
import pwd
import shutil
import ssl
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.programs import debian_files
from tests.support.waiting import eventually, free_port, is_listening


def git(folder, *arguments):
    options = ["-c", "protocol.file.allow=always"]
    subprocess.run(["git", "-C", folder, *options, *arguments], check=True, capture_output=True)


@contextmanager
def serving_https(folder, authority, redirects=None):
    """Serves the repositories in the folder. `redirects` maps a path's start to another."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            for old, new in (redirects or {}).items():
                if self.path.startswith(old):
                    self.send_response(301)
                    self.send_header("Location", new + self.path.removeprefix(old))
                    self.end_headers()
                    return
            super().do_GET()

    for repository in folder.glob("*/.git"):
        git(repository, "update-server-info")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost", "127.0.0.1").configure_cert(tls)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@dataclass
class SshServer:
    port: int
    repository: Path
    host_key: str
    known_hosts: Path
    client_config: Path
    # For PATH: an ssh that reads the two files above, and not the account's own.
    client_folder: Path


@contextmanager
def serving_ssh(repository):
    """Serves a copy of the repository to a user named git, who exists only for this sshd."""
    files, environment = debian_files("libnss-wrapper", "openssh-server", "openssh-client")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        server = _prepare_client(folder, files, environment)
        shutil.copytree(repository, server.repository)
        # As root, sshd needs an account and a folder of its own on the system.
        uid = os.getuid() or pwd.getpwnam("nobody").pw_uid
        (folder / "passwd").write_text(f"git:x:{uid}:{uid}::{folder}:/bin/sh\n")
        (folder / "group").write_text(f"git:x:{uid}:\n")
        # Newer releases split sshd into several programs.
        helpers = [
            f"Sshd{one.name.removeprefix('sshd-')}Path {one}\n" for one in files.glob("**/sshd-*")
        ]
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{server.port}\nHostKey {folder}/host\nPidFile none\n"
            f"AuthorizedKeysFile {folder}/client.pub\nStrictModes no\n{''.join(helpers)}"
        )
        for path in (folder, *folder.rglob("*")):
            os.chown(path, uid, -1)
        environment |= {
            "LD_PRELOAD": str(next(files.glob("**/libnss_wrapper.so"))),
            "NSS_WRAPPER_PASSWD": str(folder / "passwd"),
            "NSS_WRAPPER_GROUP": str(folder / "group"),
        }
        command = [files / "usr/sbin/sshd", "-D", "-e", "-f", folder / "sshd_config"]
        with subprocess.Popen(command, env=environment, user=uid) as sshd:
            try:
                eventually(lambda: is_listening(server.port))
                yield server
            finally:
                sshd.terminate()


def _prepare_client(folder, files, environment):
    (folder / "bin").mkdir()
    config = folder / "ssh_config"
    config.write_text(f"IdentityFile {folder}/client\nUserKnownHostsFile {folder}/known_hosts\n")
    libraries = f"LD_LIBRARY_PATH={environment['LD_LIBRARY_PATH']}"
    for name, options in (("ssh", f"-F {config}"), ("ssh-keygen", "")):
        wrapper = folder / "bin" / name
        wrapper.write_text(f'#!/bin/sh\n{libraries} exec {files}/usr/bin/{name} {options} "$@"\n')
        wrapper.chmod(0o755)
    for key in ("host", "client"):
        keygen = [folder / "bin/ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key]
        subprocess.run(keygen, check=True)
    return SshServer(
        port=free_port(),
        repository=folder / "repository",
        host_key=(folder / "host.pub").read_text(),
        known_hosts=folder / "known_hosts",
        client_config=config,
        client_folder=folder / "bin",
    )
