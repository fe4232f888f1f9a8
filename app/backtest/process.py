"""A backtest's own process. It reads one request, and writes a line of JSON for each step.

If its parent dies, the next write ends it.
"""

import gc
import os
import sys
from datetime import timedelta

import msgspec

from app.backtest.backtest import run_backtest
from app.base.errors import DomainError
from app.base.logs import configure_logging
from app.config_files.document import Document
from app.store.db import Database


class BacktestRequest(msgspec.Struct):
    database_url: str
    document: Document
    period: timedelta
    prune: bool


def main() -> None:
    request = msgspec.json.decode(sys.stdin.buffer.read(), type=BacktestRequest)
    configure_logging("warning")
    # Deciding live alerts comes first.
    os.nice(10)
    # The replay's state only grows, and the process ends with it.
    gc.disable()
    database = Database(request.database_url)
    try:
        for step in run_backtest(database, request.document, request.period, prune=request.prune):
            _write(step)
    except DomainError as error:
        _write({"error": type(error).__name__, "message": str(error)})


def _write(step: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(step) + b"\n")
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
