"""A beat that only ticks. It keeps no state, so any number can run."""

from typing import Any

import structlog
from celery.beat import Scheduler

from app.base.settings import load_settings
from tasks.broker import BROKER_ERRORS, Broker
from tasks.liveness import touch_alive_file

log = structlog.get_logger()


class TickScheduler(Scheduler):
    # Celery's own producer would wait for the broker for ever.
    producer = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._broker = Broker()
        self._is_failing = False
        self._settings = load_settings()
        super().__init__(*args, **kwargs)

    def setup_schedule(self) -> None:
        super().setup_schedule()
        # The frequent sweeps start at once. The monitors wait, so that they judge fresh results.
        for entry in self.schedule.values():
            entry.last_run_at -= self._settings.sweep_interval

    def tick(self, *args: Any, **kwargs: Any) -> float:
        touch_alive_file(self._settings)
        # Spaced out, since a dozen sweeps at the same moment would hold up a page.
        shortest = min(entry.schedule.seconds for entry in self.schedule.values())
        return float(super().tick(*args, **kwargs) or shortest / (2 * len(self.schedule)))

    def apply_entry(self, entry: Any, producer: Any = None) -> None:
        try:
            self._broker.send_once(entry.task, entry.args)
        except BROKER_ERRORS as error:
            if not self._is_failing:
                log.warning("Redis takes no ticks; workers will run the sweeps", error=str(error))
            self._is_failing = True
        else:
            if self._is_failing:
                log.info("Redis takes ticks again")
            self._is_failing = False
