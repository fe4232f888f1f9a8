"""A file system of the campaign's own, which can really fill up. Mounting it takes root."""

import errno
import os
import shutil
import subprocess
from contextlib import contextmanager

SIZE = 4 << 30
_MEGABYTE = 1 << 20


class Disk:
    def __init__(self, folder):
        self._folder = folder
        self._ballast = folder / "ballast"

    @contextmanager
    def mounted(self):
        assert os.geteuid() == 0, "The slow faults mount a tmpfs, so run them as root."
        options = f"size={SIZE},mode=711"
        subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", self._folder], check=True)
        try:
            yield self
        finally:
            subprocess.run(["umount", "--lazy", self._folder], check=True)

    @contextmanager
    def full(self):
        # Shrunk first, so that filling it takes little memory.
        self._resize(shutil.disk_usage(self._folder).used + 64 * _MEGABYTE)
        self.use_up_free_space()
        try:
            yield
        finally:
            self._ballast.unlink()
            self._resize(SIZE)

    def use_up_free_space(self):
        with self._ballast.open("ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(_MEGABYTE))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def _resize(self, size):
        subprocess.run(["mount", "-o", f"remount,size={size}", self._folder], check=True)
