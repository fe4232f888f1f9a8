"""The verbs that only read. What matters most is printed last, because an alert gets the end."""

import heapq
from datetime import datetime

from app.base.fields import JsonObject
from app.domain.jobs.kinds.kubernetes import DEFAULT_LINES, KubernetesOperation
from app.jobs.kubernetes.namespace import Failed, Namespace

MOST_LOG_BYTES = 8 * 1024 * 1024

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_SELECTOR_FORMS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
}


def print_events(namespace: Namespace, operation: KubernetesOperation) -> None:
    subjects = _with_its_parts(namespace, operation)
    events = (one for one in namespace.list("event") if _subject_of(one) in subjects)
    newest = heapq.nlargest(operation.lines or DEFAULT_LINES, events, key=_last_seen)
    for event in reversed(newest):
        count = (event.get("series") or event).get("count") or 1
        print(
            f"{_last_seen(event):%Y-%m-%d %H:%M:%S} UTC {event.get('type') or 'Normal'}"
            f" {event.get('reason', '')} {_subject_of(event)}:"
            f" {event.get('message', '').strip()}{f' ({count} times)' if count > 1 else ''}"
        )
    if not newest:
        print(f"The cluster has no events about {operation.object}.")


def print_logs(namespace: Namespace, operation: KubernetesOperation) -> None:
    found = namespace.get(operation.object)
    if operation.object_type == "pod":
        pods = [found]
    else:
        pods = list(namespace.list("pod", labelSelector=_selector_of(found)))
    if not pods:
        raise Failed(f"{operation.object} has no pods, so there are no logs.")
    pod = max(pods, key=lambda one: max(map(_trouble_of, _statuses_of(one)), default=()))
    target = f"pod/{pod['metadata']['name']}"
    query = {
        "container": operation.container or _container_to_read(pod),
        "tailLines": str(operation.lines or DEFAULT_LINES),
        "limitBytes": str(MOST_LOG_BYTES),
        "previous": str(operation.previous).lower(),
    }
    logs = namespace.request("GET", f"{target}/log", query=query).decode(errors="replace")
    print(f"{target}, container {query['container']}:")
    print(logs.rstrip() or "(no logs)")


def _with_its_parts(namespace: Namespace, operation: KubernetesOperation) -> set[str]:
    """A crash is an event of a pod, and a refused pod is an event of a replica set."""
    if operation.object_type == "pod":
        return {operation.object}
    if operation.object_type == "pvc":
        return {f"persistentvolumeclaim/{operation.object_name}"}
    selector = _selector_of(namespace.get(operation.object))
    types = ("pod", "replicaset") if operation.object_type == "deployment" else ("pod",)
    return {operation.object} | {
        f"{object_type}/{part['metadata']['name']}"
        for object_type in types
        for part in namespace.list(object_type, labelSelector=selector)
    }


def _selector_of(workload: JsonObject) -> str:
    selector = workload["spec"]["selector"]
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for one in selector.get("matchExpressions", []):
        values = ",".join(one.get("values", []))
        terms.append(_SELECTOR_FORMS[one["operator"]].format(key=one["key"], values=values))
    return ",".join(terms)


def _subject_of(event: JsonObject) -> str:
    subject = event["involvedObject"]
    return f"{subject.get('kind', '').lower()}/{subject.get('name')}"


def _last_seen(event: JsonObject) -> datetime:
    return datetime.fromisoformat(
        (event.get("series") or {}).get("lastObservedTime")
        or event.get("lastTimestamp")
        or event.get("eventTime")
        or event["metadata"]["creationTimestamp"]
    )


def _statuses_of(pod: JsonObject) -> list[JsonObject]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def _trouble_of(status: JsonObject) -> tuple[bool, bool, int]:
    """Larger is less healthy. A container that never started is last, because it has no logs."""
    has_run = status["restartCount"] > 0 or "waiting" not in status.get("state", {})
    return has_run, not status["ready"], status["restartCount"]


def _container_to_read(pod: JsonObject) -> str:
    annotations = pod["metadata"].get("annotations", {})
    usual = annotations.get(_DEFAULT_CONTAINER) or pod["spec"]["containers"][0]["name"]
    worst = max(
        _statuses_of(pod), key=lambda one: (_trouble_of(one), one["name"] == usual), default=None
    )
    return str(worst["name"] if worst else usual)
