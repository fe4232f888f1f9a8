"""Reads every monitor's source, once in each pass. One that fails does not stop the others."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

import structlog
from sqlalchemy import func, select

from app.backups.tables import restore_drills
from app.checks.tables import check_targets
from app.config.snapshot import Config
from app.errors import Unavailable
from app.monitors import catalogue
from app.monitors.catalogue.ageing import Files
from app.monitors.catalogue.platform import PlatformFacts
from app.monitors.facts import Stored
from app.monitors.model import Monitor, Reading, unavailable
from app.monitors.platform.incus import read_incus
from app.monitors.platform.kubernetes import read_kubernetes
from app.monitors.platform.model import PlatformUnreadable, Snapshot
from app.monitors.platform.restarts import RestartHistory, advanced
from app.runtime import Runtime, Work
from app.settings import Settings

log = structlog.get_logger()

PROVIDERS: dict[str, Callable[[Settings], Snapshot]] = {
    "kubernetes": read_kubernetes,
    "incus": read_incus,
}


def read_platform(settings: Settings, restarts: RestartHistory, now: datetime) -> PlatformFacts:
    if settings.platform is None:
        return PlatformFacts(now, {})
    try:
        snapshot = PROVIDERS[settings.platform](settings)
    except (PlatformUnreadable, OSError) as error:
        return PlatformFacts(now, restarts, error=str(error))
    except (LookupError, TypeError, ValueError):
        log.exception("the platform's answer was not understood")
        return PlatformFacts(now, restarts, error="its answer was not understood")
    return PlatformFacts(now, advanced(restarts, snapshot.replicas, now), snapshot)


def read_all(runtime: Runtime, config: Config, platform: PlatformFacts) -> dict[str, Reading]:
    files = Files(
        runtime.settings, platform.now, runtime.run(_probed_expiries), runtime.run(_drilled_at)
    )
    readers: dict[str, Callable[[], Reading]] = {
        **{m.name: partial(_read_records, runtime, config, m) for m in catalogue.OF_RECORDS},
        **{m.name: partial(m.read, files) for m in catalogue.OF_FILES},
        **{m.name: partial(m.read, platform) for m in catalogue.OF_PLATFORM},
    }
    return {name: _attempt(name, read) for name, read in readers.items()}


def _read_records(runtime: Runtime, config: Config, monitor: Monitor[Any]) -> Reading:
    return runtime.run(lambda work: monitor.read(Stored(work, config, work.now())))


def _attempt(name: str, read: Callable[[], Reading]) -> Reading:
    try:
        return read()
    except Unavailable:
        raise
    except Exception:
        log.exception("monitor could not be read", monitor=name)
        return unavailable("It could not be read. The worker's log has the cause.")


def _probed_expiries(work: Work) -> dict[str, datetime]:
    expiry = check_targets.c.certificate_expires_at
    rows = work.execute(select(check_targets.c.target, expiry).where(expiry.is_not(None)))
    return {row.target: row.certificate_expires_at for row in rows}


def _drilled_at(work: Work) -> datetime | None:
    return work.execute(select(func.max(restore_drills.c.verified_at))).scalar()
