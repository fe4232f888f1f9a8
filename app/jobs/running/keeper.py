"""Supervises a job's command, so that none of its processes outlives the job or the worker.

    python -m app.jobs.running.keeper GRACE RENEWAL_TIMEOUT everyone|leader OUTPUT_FILE COMMAND...

The worker writes a byte to standard input each time it renews the job's lease. If that input
closes (the worker died, or wants the job stopped) or gets no byte for RENEWAL_TIMEOUT seconds, the
command is stopped: one SIGTERM, GRACE seconds, then SIGKILL.
"""

import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from app.base.parent_process import adopt_orphans, die_with_parent

CANNOT_RUN = 126
_PAUSE = 0.02


def main(
    grace: str, renewal_timeout: str, signal_first: str, output_file: str, *command: str
) -> int:
    adopt_orphans()
    must_stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: must_stop.set())
    reader, writer = os.pipe()
    try:
        leader = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=Path(output_file).open("wb") if output_file else writer,  # noqa: SIM115
            stderr=writer,
            preexec_fn=partial(die_with_parent, os.getpid(), signal.SIGTERM),
        )
    except OSError as error:
        print(f"{command[0]}: {error.strerror}")
        return CANNOT_RUN
    os.close(writer)
    relay = threading.Thread(target=_relay, args=(reader,), daemon=True)
    relay.start()
    threading.Thread(target=_listen, args=(float(renewal_timeout), must_stop), daemon=True).start()

    while leader.poll() is None and not must_stop.wait(_PAUSE):
        pass
    _stop_everything(leader, float(grace), only_leader_first=signal_first == "leader")
    relay.join(float(renewal_timeout))
    status = leader.wait()
    return status if status >= 0 else 128 - status


def _listen(renewal_timeout: float, must_stop: threading.Event) -> None:
    while select.select([0], [], [], renewal_timeout)[0] and os.read(0, 4096):
        pass
    must_stop.set()


def _relay(reader: int) -> None:
    """Keep reading after the worker has gone, or a broken pipe would kill the command early."""
    while chunk := os.read(reader, 65536):
        with suppress(BrokenPipeError):
            while chunk:
                chunk = chunk[os.write(1, chunk) :]


def _stop_everything(
    leader: subprocess.Popen[bytes], grace: float, *, only_leader_first: bool
) -> None:
    deadline = time.monotonic() + grace
    # A second signal makes OpenTofu abort without saving its state.
    signalled: set[int] = set()
    is_first_round = True
    while living := _descendants():
        is_leader_running = leader.poll() is None
        if time.monotonic() > deadline:
            _signal(living, signal.SIGKILL)
        elif is_first_round or not is_leader_running:
            # While the leader cleans up, its helpers are left to it.
            spares_helpers = is_leader_running and only_leader_first
            due = {leader.pid} if spares_helpers else living - signalled
            _signal(due, signal.SIGTERM)
            signalled |= due
        is_first_round = False
        time.sleep(_PAUSE)


def _descendants() -> set[int]:
    living = set()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if process.status() != psutil.STATUS_ZOMBIE:
                living.add(process.pid)
    return living


def _signal(processes: set[int], number: signal.Signals) -> None:
    for process in processes:
        # A process started through sudo cannot be signalled. The job then lasts until it ends.
        with suppress(ProcessLookupError, PermissionError):
            os.kill(process, number)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
