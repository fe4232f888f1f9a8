"""Every monitor, grouped by the facts that it reads."""

from typing import Any

from app.domain.config.snapshot import Config
from app.domain.watches.monitor import Monitor
from app.watch.monitors.catalogue import ageing, checks, delivery, intake, jobs, machinery, platform

OF_RECORDS = [
    *machinery.MONITORS,
    *delivery.MONITORS,
    *intake.MONITORS,
    *jobs.MONITORS,
    *checks.MONITORS,
]
OF_FILES = ageing.MONITORS
OF_PLATFORM = platform.MONITORS

_ALL: list[Monitor[Any]] = [*OF_RECORDS, *OF_FILES, *OF_PLATFORM]


def monitors_under(config: Config) -> dict[str, Monitor[Any]]:
    """The catalogue, with what the operator changed."""
    changed = config.items_of("monitor")
    return {monitor.name: monitor.with_settings(changed.get(monitor.name)) for monitor in _ALL}
