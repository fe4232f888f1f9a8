"""A real `tocsin up`, with all of its processes."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

from tests.support.client import HttpClient
from tests.support.waiting import eventually, free_port


class Instance(HttpClient):
    def __init__(self, folder, command=(sys.executable, "-m", "tocsin", "up"), **settings):
        self.folder = folder
        self.data = folder / "data"
        self.port = free_port()
        super().__init__(f"http://127.0.0.1:{self.port}")
        self.command = [*command, "--data-dir", self.data, "--port", str(self.port)]
        self.environment = {
            **{name: value for name, value in os.environ.items() if "TOCSIN_" not in name},
            "TOCSIN_CACHE_DIR": os.environ.get("TOCSIN_CACHE_DIR", ""),
            **{f"TOCSIN_{name.upper()}": str(value) for name, value in settings.items()},
        }
        self.process = None
        self._log = folder / "output.log"

    @property
    def output(self):
        return self._log.read_text() if self._log.exists() else ""

    def start(self, **options):
        starts_before = self.output.count("Tocsin is running")
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self.environment,
                cwd=self.folder,
                stdout=log,
                stderr=log,
                **options,
            )

        def has_started():
            assert self.process.poll() is None, self.output
            return self.output.count("Tocsin is running") > starts_before

        eventually(has_started, 180)
        self.token = (self.data / "admin.token").read_text().strip()
        self._sessions = threading.local()
        return self

    def processes(self):
        parent = psutil.Process(self.process.pid)
        return [parent, *parent.children(recursive=True)]

    def child(self, word):
        """The supervisor's child with that word on its command line, if it is running."""
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if any(part.endswith(word) for part in " ".join(child.cmdline()).split()):
                    return child
        return None

    def kill_everything(self):
        everyone = self.processes()
        for process in everyone:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        eventually(lambda: have_ended(everyone))

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(signal.SIGINT)
            self.process.wait(90)


def have_ended(processes):
    def has_ended(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, processes))
