"""Kubernetes, read with a service account."""

import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import requests

from app.base.durations import parse_duration
from app.base.settings import Settings
from app.watch.monitors.platform.api import PlatformApi
from app.watch.monitors.platform.model import Application, Member, Replica, Snapshot, Volume

# On a PersistentVolumeClaim: how often a VolumeSnapshot of it is expected.
BACKUP_ANNOTATION = "tocsin/backup-every"
PAGE_SIZE = 500

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

Object = dict[str, Any]


def read_kubernetes(settings: Settings) -> Snapshot:
    with requests.Session() as session:
        # Read each time, because the kubelet replaces it.
        token = (settings.platform_token_file or _SERVICE_ACCOUNT / "token").read_text().strip()
        session.headers["Authorization"] = f"Bearer {token}"
        session.verify = str(settings.platform_ca_file or _SERVICE_ACCOUNT / "ca.crt")
        api = PlatformApi(settings.platform_url or _in_cluster_url(), session)
        return Snapshot(
            members=[_member(node) for node in _listed(api, "/api/v1/nodes")],
            applications=[
                _application(kind, workload)
                for kind in ("deployment", "statefulset", "daemonset")
                for workload in _listed(api, f"/apis/apps/v1/{kind}s")
            ],
            replicas=[_replica(pod) for pod in _listed(api, "/api/v1/pods")],
            volumes=_volumes(api),
        )


def _in_cluster_url() -> str:
    host = os.environ.get("KUBERNETES_SERVICE_HOST", "kubernetes.default.svc")
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    return f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"


def _listed(api: PlatformApi, path: str, *, may_be_absent: bool = False) -> Iterator[Object]:
    cursor = None
    while True:
        page = api.get(path, {"limit": PAGE_SIZE, "continue": cursor}, may_be_absent=may_be_absent)
        yield from page.get("items") or []
        if not (cursor := page.get("metadata", {}).get("continue")):
            return


def _name(item: Object) -> str:
    return f"{item['metadata']['namespace']}/{item['metadata']['name']}"


def _member(node: Object) -> Member:
    conditions = node.get("status", {}).get("conditions", [])
    ready: Object = next((one for one in conditions if one["type"] == "Ready"), {})
    detail = ready.get("message") or "it has not reported that it is ready"
    return Member(node["metadata"]["name"], ready.get("status") == "True", detail)


def _application(kind: str, workload: Object) -> Application:
    status = workload.get("status", {})
    if kind == "daemonset":
        wanted, healthy = status.get("desiredNumberScheduled", 0), status.get("numberReady", 0)
    else:
        wanted, healthy = workload["spec"].get("replicas", 1), status.get("readyReplicas", 0)
    return Application(f"{kind} {_name(workload)}", wanted, healthy)


def _replica(pod: Object) -> Replica:
    status = pod.get("status", {})
    containers = status.get("containerStatuses", []) + status.get("initContainerStatuses", [])
    return Replica(_name(pod), sum(container["restartCount"] for container in containers))


def _volumes(api: PlatformApi) -> list[Volume]:
    by_claim: dict[str, list[Object]] = {}
    path = "/apis/snapshot.storage.k8s.io/v1/volumesnapshots"
    for snapshot in sorted(_listed(api, path, may_be_absent=True), key=_created_at):
        claim = snapshot["spec"]["source"].get("persistentVolumeClaimName")
        by_claim.setdefault(f"{snapshot['metadata']['namespace']}/{claim}", []).append(snapshot)
    claims = _listed(api, "/api/v1/persistentvolumeclaims")
    return [_volume(claim, by_claim.get(_name(claim), [])) for claim in claims]


def _volume(claim: Object, snapshots: list[Object]) -> Volume:
    failure = snapshots[-1].get("status", {}).get("error") if snapshots else None
    error = failure and failure.get("message", "no reason was given")
    every = claim["metadata"].get("annotations", {}).get(BACKUP_ANNOTATION)
    if every is None:
        return Volume(_name(claim), backup_error=error)
    good = [one for one in snapshots if one.get("status", {}).get("readyToUse")]
    try:
        return Volume(_name(claim), _created_at([claim, *good][-1]) + parse_duration(every), error)
    except ValueError as problem:
        return Volume(_name(claim), backup_error=f"its {BACKUP_ANNOTATION} is wrong. {problem}")


def _created_at(item: Object) -> datetime:
    return datetime.fromisoformat(item["metadata"]["creationTimestamp"])
