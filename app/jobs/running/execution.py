"""One job's run: its environment, its timeout, and the commands that it starts."""

import os
import select
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from pathlib import Path
from typing import IO

from app.base.durations import format_duration
from app.domain.jobs.action import Result
from app.domain.jobs.model import StateVersion
from app.domain.jobs.states import JobEnded, JobState
from app.jobs.running.leftovers import KEEPER
from app.jobs.running.output import Output

HEARTBEAT_SECONDS = 0.5
# Without a renewal for this long, the keeper stops the command. The lease itself lasts longer.
LEASE_RENEWAL_TIMEOUT = 25
LONGEST_LINE = 1024 * 1024


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    folder: Path
    # What to tell someone whose worker lacks the program.
    install_hint: str = "Install it there, or give its full path."
    environment: Mapping[str, str] = field(default_factory=dict)
    # Turns one line of its output into what is shown.
    translate: Callable[[str], str] | None = None
    # Its standard output goes to this file, and is not shown.
    output_file: Path | None = None
    # It stops its own helpers when asked, so only it gets the first SIGTERM.
    stops_its_helpers: bool = True
    # What the output calls it, in place of its argv.
    shown_as: str | None = None


@dataclass
class Findings:
    """What a run learned. It is kept even if the job then fails."""

    exit_code: int | None = None
    commit: str | None = None
    result: Result | None = None
    state_version: StateVersion | None = None
    plan: bytes | None = None


@dataclass(kw_only=True)
class Execution:
    environment: Mapping[str, str]
    # A private folder that is removed afterwards.
    scratch: Path
    output: Output
    timeout: timedelta
    grace: timedelta
    # Saves output and renews the lease. Returns False if it could not, or raises JobEnded.
    heartbeat: Callable[[], bool]
    findings: Findings = field(default_factory=Findings)

    def __post_init__(self) -> None:
        self._began = self._renewed = self._last_heartbeat = time.monotonic()
        self._ending: JobEnded | None = None

    def say(self, line: str) -> None:
        self.output.write(line + "\n")

    def run(self, command: Command, *, ok_statuses: Sequence[int] = (0,)) -> int:
        """Run a command to its end. Raises JobEnded unless its status is one of `ok_statuses`."""
        if self._ending is not None:
            raise self._ending
        self.say(command.shown_as or f"$ {shlex.join(command.argv)}")
        self.output.last_line = ""
        with self._start(command) as keeper:
            assert keeper.stdin is not None and keeper.stdout is not None
            self._follow(keeper.stdout.fileno(), keeper.stdin, command)
        self.findings.exit_code = status = keeper.returncode
        # A job that was asked to stop counts as stopped, even if its command then exited with 0.
        if self._ending is not None:
            raise self._ending
        if status not in ok_statuses:
            cause = f": {self.output.last_line[:500]}" if self.output.last_line else ""
            raise JobEnded(f"{Path(command.argv[0]).name} exited with status {status}{cause}")
        return status

    def capture(self, command: Command, *, ok_statuses: Sequence[int] = (0,)) -> str:
        """Run a command, and return its standard output instead of showing it."""
        captured = self.scratch / "captured"
        self.run(replace(command, output_file=captured), ok_statuses=ok_statuses)
        text = os.fsdecode(captured.read_bytes())
        captured.unlink()
        return text

    def raise_if_stopped(self) -> None:
        """A runner that works without a command calls this often. It also renews the lease."""
        self._check_in()
        if self._ending is not None:
            raise self._ending

    def _start(self, command: Command) -> subprocess.Popen[bytes]:
        environment = {**self.environment, **command.environment}
        if not command.folder.is_dir():
            raise JobEnded(f"The folder {command.folder} does not exist on the job worker.")
        program = command.argv[0]
        located = str(command.folder / program) if os.sep in program else program
        if shutil.which(located, path=environment["PATH"]) is None:
            raise JobEnded(f"{program} is not installed on the job worker. {command.install_hint}")
        settings = [
            str(self.grace.total_seconds()),
            str(LEASE_RENEWAL_TIMEOUT),
            "leader" if command.stops_its_helpers else "everyone",
            str(command.output_file or ""),
        ]
        return subprocess.Popen(
            [sys.executable, "-P", "-m", KEEPER, *settings, *command.argv],
            cwd=command.folder,
            env=environment,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            # So that it survives whatever kills the worker's process group.
            start_new_session=True,
        )

    def _follow(self, reader: int, keeper_input: IO[bytes], command: Command) -> None:
        unfinished = b""
        while True:
            if select.select([reader], [], [], HEARTBEAT_SECONDS)[0]:
                chunk = os.read(reader, 65536)
                if not chunk:
                    break
                unfinished += chunk
                end = (
                    len(unfinished)
                    if len(unfinished) > LONGEST_LINE
                    else unfinished.rfind(b"\n") + 1
                )
                self._show(unfinished[:end], command)
                unfinished = unfinished[end:]
            self._keep_alive(keeper_input)
        self._show(unfinished and unfinished + b"\n", command)
        self._check_lease()

    def _show(self, lines: bytes, command: Command) -> None:
        text = lines.decode(errors="replace")
        if command.translate is not None:
            text = "".join(command.translate(line) + "\n" for line in text.split("\n") if line)
        if text:
            self.output.write(text)

    def _keep_alive(self, keeper_input: IO[bytes]) -> None:
        is_renewed = self._check_in()
        if self._ending is not None:
            keeper_input.close()
        elif is_renewed:
            with suppress(BrokenPipeError):
                keeper_input.write(b".")

    def _check_in(self) -> bool:
        """Note whether the job must end. Returns whether its lease was renewed just now."""
        now = time.monotonic()
        if now - self._last_heartbeat < HEARTBEAT_SECONDS:
            return False
        self._last_heartbeat = now
        self._check_lease()
        if now - self._began > self.timeout.total_seconds():
            limit = format_duration(self.timeout)
            self._end(JobEnded(f"It ran for longer than {limit}.", JobState.TIMED_OUT))
        try:
            if self.heartbeat():
                self._renewed = now
                return True
        except JobEnded as ending:
            self._end(ending)
        return False

    def _check_lease(self) -> None:
        if time.monotonic() - self._renewed > LEASE_RENEWAL_TIMEOUT:
            self._end(JobEnded("Its worker could not renew its lease.", JobState.INTERRUPTED))

    def _end(self, ending: JobEnded) -> None:
        self._ending = self._ending or ending
