"""Reads the monitors' sources."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

import structlog
from sqlalchemy import func, select

from app.base.settings import Settings
from app.domain.config.snapshot import Config
from app.domain.watches.monitor import Monitor, Reading
from app.store.runtime import Runtime, UnitOfWork
from app.store.tables.watch import check_targets, restore_drills
from app.watch.monitors import catalogue
from app.watch.monitors.catalogue.ageing import Files
from app.watch.monitors.catalogue.platform import PlatformFacts
from app.watch.monitors.facts import DatabaseFacts
from app.watch.monitors.platform.model import PlatformUnreadable, Snapshot
from app.watch.monitors.platform.restarts import RestartHistory, advanced

log = structlog.get_logger()

Reader = Callable[[], Reading]


# Each is imported when it is used, because its HTTP library is large.
def _read_kubernetes(settings: Settings) -> Snapshot:
    from app.watch.monitors.platform.kubernetes import read_kubernetes

    return read_kubernetes(settings)


def _read_incus(settings: Settings) -> Snapshot:
    from app.watch.monitors.platform.incus import read_incus

    return read_incus(settings)


PROVIDERS: dict[str, Callable[[Settings], Snapshot]] = {
    "kubernetes": _read_kubernetes,
    "incus": _read_incus,
}


def read_platform(settings: Settings, restarts: RestartHistory, now: datetime) -> PlatformFacts:
    if settings.platform is None:
        return PlatformFacts(now, {})
    try:
        snapshot = PROVIDERS[settings.platform](settings)
    except (PlatformUnreadable, OSError) as error:
        return PlatformFacts(now, restarts, error=str(error))
    except Exception:
        log.exception("the platform's answer was not understood")
        return PlatformFacts(now, restarts, error="its answer was not understood")
    return PlatformFacts(now, advanced(restarts, snapshot.replicas, now), snapshot)


def own_readers(runtime: Runtime, config: Config, now: datetime) -> dict[str, Reader]:
    """For the monitors that need no platform."""
    files = Files(runtime.settings, now, runtime.run(_probed_expiries), runtime.run(_drilled_at))
    return {
        **{m.name: partial(_read_records, runtime, config, m) for m in catalogue.OF_RECORDS},
        **{m.name: partial(m.read, files) for m in catalogue.OF_FILES},
    }


def platform_readers(platform: PlatformFacts) -> dict[str, Reader]:
    return {m.name: partial(m.read, platform) for m in catalogue.OF_PLATFORM}


def _read_records(runtime: Runtime, config: Config, monitor: Monitor[Any]) -> Reading:
    def read(work: UnitOfWork) -> Reading:
        work.prefer_indexes()
        return monitor.read(DatabaseFacts(work, config, work.now()))

    return runtime.run(read)


def _probed_expiries(work: UnitOfWork) -> dict[str, datetime]:
    expiry = check_targets.c.certificate_expires_at
    rows = work.execute(select(check_targets.c.target, expiry).where(expiry.is_not(None)))
    return {row.target: row.certificate_expires_at for row in rows}


def _drilled_at(work: UnitOfWork) -> datetime | None:
    return work.execute(select(func.max(restore_drills.c.verified_at))).scalar()
