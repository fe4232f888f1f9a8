"""Debian's Postfix on loopback, as strict as a company's, relaying to a test's mailbox."""

import os
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.programs import debian_files
from tests.support.waiting import eventually, free_port, is_listening

MAIN = """
compatibility_level = 3.6
myhostname = mail.example.com
mail_owner = mail
setgid_group = daemon
queue_directory = {folder}/queue
data_directory = {folder}/data
daemon_directory = {files}/usr/lib/postfix/sbin
meta_directory = {files}/etc/postfix
shlib_directory = {files}/usr/lib/postfix
maillog_file_prefixes = {folder}
maillog_file = {folder}/log
import_environment = MAIL_CONFIG LD_LIBRARY_PATH LD_PRELOAD FAKEROOTKEY FAKED_MODE
inet_protocols = ipv4
mydestination =
mynetworks = 127.0.0.1
alias_maps =
relayhost = [127.0.0.1]:{relay_port}
smtp_dns_support_level = disabled
smtpd_peername_lookup = no
smtpd_helo_required = yes
smtpd_helo_restrictions = reject_invalid_helo_hostname, reject_non_fqdn_helo_hostname
smtpd_recipient_restrictions = check_recipient_access texthash:{folder}/recipients
# So that each connection reads the recipients anew.
max_use = 1
"""
MASTER = """
127.0.0.1:{port} inet n - n - - smtpd
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
smtp unix - - n - - smtp
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
"""
QUEUES = "active bounce corrupt defer deferred flush hold incoming pid private public trace"


class Postfix:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()

    def defer(self, *addresses):
        """Answer 450 to these recipients, and to no others."""
        self.write("recipients", "".join(f"{one} DEFER\n" for one in addresses))

    def write(self, name, text):
        (self.folder / name).write_text(text)
        # Postfix waits for a file that has only just been written.
        os.utime(self.folder / name, (0, 0))


def postfix_files():
    return debian_files("postfix", "fakeroot", "libfakeroot")


@contextmanager
def running_postfix(relay_port):
    files, environment = postfix_files()
    with tempfile.TemporaryDirectory() as name:
        server = Postfix(folder := Path(name))
        for part in ("data", *(f"queue/{queue}" for queue in QUEUES.split())):
            (folder / part).mkdir(parents=True)
        server.write("main.cf", MAIN.format(folder=folder, files=files, relay_port=relay_port))
        server.write("master.cf", MASTER.format(port=server.port))
        server.defer()
        # Its master insists on being root.
        library = next(files.glob("**/libfakeroot-sysv.so"))
        fakeroot = [
            files / "usr/bin/fakeroot-sysv",
            "-l",
            library,
            "--faked",
            files / "usr/bin/faked-sysv",
        ]
        master = [files / "usr/lib/postfix/sbin/master", "-c", folder, "-d"]
        process = subprocess.Popen([*fakeroot, *master], env=environment, start_new_session=True)
        try:
            eventually(lambda: process.poll() is not None or is_listening(server.port))
            assert process.poll() is None
            yield server
        finally:
            # Not fakeroot itself, which stops its own daemon only when it exits normally.
            for child in psutil.Process(process.pid).children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    child.terminate()
            process.wait()
