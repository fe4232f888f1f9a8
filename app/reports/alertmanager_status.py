"""Tocsin's status and channels, as Alertmanager's API describes its own."""

from datetime import datetime
from typing import TypedDict

import yaml

from app.access.roles import Actor, Permission
from app.domain.channels.alertmanager_receivers import receiver_of
from app.reports.status import VERSION
from app.store.listening import read_listening
from app.store.runtime import UnitOfWork, transactional

# Clients choose their behaviour by the version, so it is that of the API, and not Tocsin's.
BUILD_INFO = {
    "version": "0.28.1",
    "revision": f"tocsin-{VERSION}",
    "branch": "tocsin",
    "buildUser": "",
    "buildDate": "",
    "goVersion": "",
}

_ROOT_RECEIVER = "routed-by-tocsin"
_HEADING = "# These are Tocsin's channels. For its routing, run `tocsin config export`.\n"


class AlertmanagerStatus(TypedDict):
    cluster: dict[str, object]
    versionInfo: dict[str, str]
    config: dict[str, str]
    uptime: datetime


@transactional
def receiver_names(work: UnitOfWork, actor: Actor) -> list[str]:
    actor.require(Permission.VIEW)
    return sorted(_receivers(work))


@transactional
def alertmanager_status(work: UnitOfWork, actor: Actor) -> AlertmanagerStatus:
    actor.require(Permission.VIEW)
    # Grafana and amtool parse this, and need a root route whose receiver exists.
    names = sorted({*_receivers(work), _ROOT_RECEIVER})
    config = {"route": {"receiver": _ROOT_RECEIVER}, "receivers": [{"name": n} for n in names]}
    return {
        # Copies of Tocsin share a database, and do not gossip.
        "cluster": {"status": "disabled", "peers": []},
        "versionInfo": BUILD_INFO,
        "config": {"original": _HEADING + yaml.safe_dump(config, sort_keys=False)},
        "uptime": read_listening(work).since,
    }


def _receivers(work: UnitOfWork) -> set[str]:
    return set(map(receiver_of, work.config().channels.values()))
