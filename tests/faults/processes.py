"""Signals for the campaign's own processes."""

import signal
from contextlib import suppress

import psutil


def family_of(process):
    """One of the campaign's own processes, and all that it started."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


def signal_each(members, number):
    for member in members:
        with suppress(psutil.NoSuchProcess):
            member.send_signal(number)


def signal_family(process, number):
    signal_each(family_of(process), number)


def kill(pod):
    signal_family(pod.process, signal.SIGKILL)
    pod.process.wait()
