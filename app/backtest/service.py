"""Starts a backtest. It runs in a process of its own, so that it never slows a hook."""

import subprocess
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from datetime import timedelta

import msgspec

from app.access.roles import Actor, Permission
from app.backtest.blind_spots import changes_not_replayed
from app.backtest.process import BacktestRequest
from app.backtest.report import BacktestReport, BacktestStep
from app.base import errors
from app.base.errors import Unavailable
from app.config_files.applying import plan_for
from app.config_files.document import Document, read_entries
from app.store.runtime import Runtime

# How many backtests each API process may run at once.
_BACKTEST_SLOTS = threading.Semaphore(2)


def backtest_steps(
    runtime: Runtime, actor: Actor, config: Document, since: timedelta, prune: bool
) -> Iterator[BacktestStep]:
    """Yields progress, then the report. An invalid configuration raises before this returns."""
    actor.require(Permission.CONFIGURE)
    plan = plan_for(runtime, read_entries(config), prune)
    request = BacktestRequest(runtime.settings.required("database_url"), config, since, prune)
    return _run(request, list(changes_not_replayed(plan)))


def backtest(
    runtime: Runtime, actor: Actor, config: Document, since: timedelta, prune: bool
) -> BacktestReport:
    *_, last = backtest_steps(runtime, actor, config, since, prune)
    return last["report"]


def _run(request: BacktestRequest, not_replayed: list[str]) -> Iterator[BacktestStep]:
    if not _BACKTEST_SLOTS.acquire(blocking=False):
        raise Unavailable("Other backtests are running. Try again shortly.")
    try:
        with closing(_steps_of(request)) as steps:
            for step in steps:
                if "report" in step:
                    step["report"]["not_replayed"] = not_replayed
                yield step
    finally:
        _BACKTEST_SLOTS.release()


def _steps_of(request: BacktestRequest) -> Generator[BacktestStep, None, None]:
    # -P: a package named `app` in the current folder must not stand in for Tocsin's.
    command = [sys.executable, "-P", "-m", "app.backtest.process"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin is not None and process.stdout is not None
        try:
            process.stdin.write(msgspec.json.encode(request))
            process.stdin.close()
            for line in process.stdout:
                step = msgspec.json.decode(line)
                if "error" in step:
                    raise (errors.TooLarge if step["error"] == "TooLarge" else Unavailable)(
                        step["message"]
                    )
                yield msgspec.convert(step, BacktestStep)
                if "report" in step:
                    return
        finally:
            process.kill()
    raise Unavailable("The backtest stopped early. See the API's log for the cause.")
