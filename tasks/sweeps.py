"""One named task for each sweep."""

from collections.abc import Callable
from datetime import timedelta

import structlog

from app.errors import Unavailable
from app.sweeps.fence import Pass, run_sweep
from app.sweeps.registry import SWEEPS
from tasks.broker import BROKER_ERRORS
from tasks.celery import app
from tasks.process import runtime
from tasks.single_flight import single_flight

log = structlog.get_logger()


def _register(name: str, sweep: Callable[[Pass], None]) -> None:
    @app.task(name=f"sweeps.{name}")
    def tick(interval_seconds: float) -> None:
        try:
            with single_flight(name) as is_ours:
                if is_ours:
                    run_sweep(runtime(), name, timedelta(seconds=interval_seconds), sweep)
        except (Unavailable, *BROKER_ERRORS) as error:
            log.warning("sweep skipped until the next tick", sweep=name, error=str(error))


for _name, _sweep in SWEEPS.items():
    _register(_name, _sweep)
