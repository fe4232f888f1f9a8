"""Starting a backtest. It runs in a process of its own, so that it never slows a hook."""

import subprocess
import sys
import threading
from collections.abc import Iterator
from datetime import timedelta

import msgspec

from app.access.roles import Actor, Permission
from app.backtest.process import Order
from app.base import errors
from app.base.errors import Unavailable
from app.config_files.applying import plan_for
from app.config_files.document import Document, read_entries
from app.store.paging import View
from app.store.runtime import Runtime

# For each API process.
_TURNS = threading.Semaphore(2)


def backtest_steps(
    runtime: Runtime, actor: Actor, config: Document, since: timedelta, prune: bool
) -> Iterator[View]:
    """Progress, and last the report. A bad configuration is refused before this returns."""
    actor.require(Permission.CONFIGURE)
    plan_for(runtime, read_entries(config), prune)
    return _run(Order(runtime.settings.required("database_url"), config, since, prune))


def backtest(
    runtime: Runtime, actor: Actor, config: Document, since: timedelta, prune: bool
) -> View:
    *_, last = backtest_steps(runtime, actor, config, since, prune)
    report: View = last["report"]
    return report


def _run(order: Order) -> Iterator[View]:
    if not _TURNS.acquire(blocking=False):
        raise Unavailable("Other backtests are running. Try again shortly.")
    try:
        yield from _steps_of(order)
    finally:
        _TURNS.release()


def _steps_of(order: Order) -> Iterator[View]:
    # -P: a package named `app` in the current folder must not stand in for Tocsin's.
    command = [sys.executable, "-P", "-m", "app.backtest.process"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin is not None and process.stdout is not None
        try:
            process.stdin.write(msgspec.json.encode(order))
            process.stdin.close()
            for line in process.stdout:
                step = msgspec.json.decode(line)
                if "error" in step:
                    raise (errors.TooLarge if step["error"] == "TooLarge" else Unavailable)(
                        step["message"]
                    )
                yield step
                if "report" in step:
                    return
        finally:
            process.kill()
    raise Unavailable("The backtest stopped early. The API's log has the cause.")
