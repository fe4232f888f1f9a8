"""Incus, read with a client certificate."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote

import requests
from cronsim import CronSimError
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from requests.adapters import HTTPAdapter

from app.base.cron import next_by_cron
from app.base.durations import UNITS
from app.base.settings import Settings
from app.watch.monitors.platform.api import PlatformApi
from app.watch.monitors.platform.model import (
    Application,
    Member,
    PlatformUnreadable,
    Replica,
    Snapshot,
    Volume,
)

# Instances with the same value of this key are the replicas of one application.
APPLICATION_KEY = "user.application"

# Incus spreads these over their period, so only the period is known.
_PERIODS = {
    "@hourly": UNITS["h"],
    "@daily": UNITS["d"],
    "@midnight": UNITS["d"],
    "@weekly": UNITS["w"],
    "@monthly": 31 * UNITS["d"],
    "@annually": 366 * UNITS["d"],
    "@yearly": 366 * UNITS["d"],
}

Object = dict[str, Any]


class _PinnedServer(HTTPAdapter):
    """Incus signs its own certificate, rarely for the name it is reached by. So trust just it."""

    def __init__(self, certificate: Path) -> None:
        pinned = x509.load_pem_x509_certificate(certificate.read_bytes())
        self._fingerprint = pinned.fingerprint(SHA256()).hex()
        super().__init__()

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, assert_fingerprint=self._fingerprint, **kwargs)


def read_incus(settings: Settings) -> Snapshot:
    if not (settings.platform_url and settings.platform_cert_file and settings.platform_key_file):
        raise PlatformUnreadable("set TOCSIN_PLATFORM_URL, _CERT_FILE and _KEY_FILE")
    with requests.Session() as session:
        session.cert = (str(settings.platform_cert_file), str(settings.platform_key_file))
        if settings.platform_ca_file is not None:
            session.mount("https://", _PinnedServer(settings.platform_ca_file))
            session.verify = False
        api = PlatformApi(settings.platform_url, session)
        instances = _listed(api, "/1.0/instances")
        members = _cluster_members(api)
        return Snapshot(
            members=[_member(one) for one in members],
            applications=_applications(instances),
            replicas=[Replica(_name(one), started_at=one["last_used_at"]) for one in instances],
            volumes=list(_volumes(api, members)),
            records_failed_backups=False,
        )


def _listed(
    api: PlatformApi, path: str, project: str | None = None, target: str | None = None
) -> list[Object]:
    scope = {"all-projects": "true"} if project is None else {"project": project}
    if target is not None:
        scope["target"] = target
    return api.get(path, {"recursion": 1, **scope})["metadata"] or []


def _name(item: Object) -> str:
    return f"{item['project']}/{item['name']}"


def _cluster_members(api: PlatformApi) -> list[Object]:
    is_cluster = api.get("/1.0/cluster", {})["metadata"]["enabled"]
    return _listed(api, "/1.0/cluster/members", "default") if is_cluster else []


def _member(one: Object) -> Member:
    # An evacuated member was emptied on purpose.
    return Member(one["server_name"], one["status"] in ("Online", "Evacuated"), one["message"])


def _applications(instances: list[Object]) -> list[Application]:
    health: defaultdict[str, list[bool]] = defaultdict(list)
    for instance in instances:
        config = instance.get("expanded_config") or {}
        is_healthy = instance["status"] in ("Running", "Ready")
        if APPLICATION_KEY in config:
            health[f"{instance['project']}/{config[APPLICATION_KEY]}"].append(is_healthy)
        # Any other instance may have been stopped on purpose.
        elif config.get("boot.autostart") == "true" or instance["status"] == "Error":
            health[_name(instance)].append(is_healthy)
    return [Application(name, len(replicas), sum(replicas)) for name, replicas in health.items()]


def _volumes(api: PlatformApi, members: list[Object]) -> Iterator[Volume]:
    statuses = {one["server_name"]: one["status"] for one in members}
    for pool in _listed(api, "/1.0/storage-pools", "default"):
        path = f"/1.0/storage-pools/{quote(pool['name'], safe='')}/volumes/custom"
        listed = _listed(api, path)
        # Each member may have a volume of its own with the same name.
        uses_of_name = Counter(map(_name, listed))
        for volume in listed:
            schedule = (volume.get("config") or {}).get("snapshots.schedule")
            # Snapshots are listed too, as VOLUME/SNAPSHOT.
            if not schedule or "/" in volume["name"]:
                continue
            # A volume in a shared pool, or on a lone server, belongs to no member.
            member = volume["location"] if volume.get("location") in statuses else None
            if member is None or statuses[member] == "Online":
                snapshots_path = f"{path}/{quote(volume['name'], safe='')}/snapshots"
                snapshots = _listed(api, snapshots_path, volume["project"], member)
            else:
                # Incus would pass the request on to that member, and fail.
                snapshots = [one for one in listed if _is_snapshot_of(volume, one)]
            latest = max(datetime.fromisoformat(o["created_at"]) for o in [volume, *snapshots])
            suffix = f"@{member}" if uses_of_name[_name(volume)] > 1 else ""
            yield Volume(f"{pool['name']}/{_name(volume)}{suffix}", _next_due(schedule, latest))


def _is_snapshot_of(volume: Object, other: Object) -> bool:
    return other["location"] == volume["location"] and _name(other).startswith(f"{_name(volume)}/")


def _next_due(schedule: str, latest: datetime) -> datetime | None:
    times = []
    for entry in schedule.lower().split(", "):
        try:
            period = _PERIODS.get(entry.strip())
            times.append(latest + period if period else next_by_cron(entry, "UTC", latest))
        except (CronSimError, StopIteration):
            continue
    return min(times, default=None)
