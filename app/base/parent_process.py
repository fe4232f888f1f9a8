"""Ties a process's life to its parent's, so that kill -9 leaves no orphan behind."""

import ctypes
import os
import signal
import sys

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36

# Loaded now: it is used between fork and exec, where loading a library could deadlock.
_libc = ctypes.CDLL(None)


def die_with_parent(parent: int, by: signal.Signals = signal.SIGKILL) -> None:
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_PDEATHSIG, by)
    # The parent may have gone before the request was made.
    if os.getppid() != parent:
        os._exit(1)


def adopt_orphans() -> None:
    """Descendants whose parents die become this process's children, instead of escaping it."""
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1)
