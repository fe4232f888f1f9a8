"""An alert's subject: a few words for what it is about, such as `db-1 /var`."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from app.domain.events.model import Event

LONGEST_SUBJECT = 100

Labels = Mapping[str, str]

# What kube-state-metrics calls the objects of a namespace. `job` is Prometheus's own label.
_KUBERNETES_OBJECTS = (
    "horizontalpodautoscaler",
    "deployment",
    "statefulset",
    "daemonset",
    "job_name",
    "cronjob",
    "replicaset",
    "poddisruptionbudget",
    "resourcequota",
    "ingress",
)
_MACHINES = ("node", "nodename", "hostname", "persistentvolume")
# A part of a machine. `name` is a systemd unit or a Docker container.
_PARTS = (
    "mountpoint",
    "volume",
    "device",
    "interface",
    "unit",
    "name",
    "datname",
    "queue",
    "topic",
)
_SERVICES = ("service", "app", "application")
# `rulename` is the Grafana rule that got no data. The others are on Tocsin's own alerts.
_LAST_RESORTS = ("rulename", "heartbeat", "schedule", "rule", "log_source", "job", "cluster")

# These report on other things, so their own address says nothing.
_REPORTERS = ("kube-state-metrics", "pushgateway")
_REPORTER = re.compile("|".join(_REPORTERS))
_PROBER = re.compile("blackbox|probe")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def subject_of(event: Event) -> str:
    """One line. It is empty if the alert says nothing about where it is."""
    subject = " ".join(_choose(event)[: 4 * LONGEST_SUBJECT].split())
    return subject if len(subject) <= LONGEST_SUBJECT else subject[: LONGEST_SUBJECT - 1] + "…"


def has_exporters_namespace(event: Event) -> bool:
    """Its `namespace` is only where the exporter runs, as for a node's full disk."""
    labels = event.labels
    is_within = subject_of(event).partition("/")[0] == labels.get("namespace")
    return not is_within and (_has_exporters_pod(labels) or _is_about_elsewhere(labels))


def _choose(event: Event) -> str:
    labels = event.labels
    if not labels:
        return event.place
    if "check" in labels and "result" in labels and event.instance:
        return _without_scheme(event.instance)
    if found := _probed(event) or _kubernetes_object(labels):
        return found
    place = _first(labels, _MACHINES) or _own_place(event) or _service(labels) or event.place
    part = _first(labels, _PARTS)
    if place or part:
        return place if part == place else f"{place} {part}"
    return _first(labels, _LAST_RESORTS) or _own_job(labels)


def _probed(event: Event) -> str:
    """The URL or the port that was probed. One host may have many."""
    if _PROBER.search(event.labels.get("job", "")):
        return _without_scheme(event.labels.get("target") or event.instance)
    is_url = "://" in event.instance and "host" not in event.labels
    return _without_scheme(event.instance) if is_url else ""


def _kubernetes_object(labels: Labels) -> str:
    name = (
        labels.get("persistentvolumeclaim")
        or _own_pod(labels)
        or _first(labels, _KUBERNETES_OBJECTS)
    )
    return _in_namespace(name, labels) if name else ""


def _own_pod(labels: Labels) -> str:
    """Prometheus adds the pod that it scraped, which may only be an exporter."""
    if exported := labels.get("exported_pod"):
        return exported
    if "pod" not in labels or _has_exporters_pod(labels) or _is_about_elsewhere(labels):
        return ""
    return labels["pod"]


def _has_exporters_pod(labels: Labels) -> bool:
    pod, job = labels.get("pod", ""), labels.get("job", "")
    is_exporter = any(word in pod and word in job for word in (*_REPORTERS, "exporter"))
    # Only a series about a pod has its uid.
    return is_exporter and "uid" not in labels


def _is_about_elsewhere(labels: Labels) -> bool:
    """A controller, such as cert-manager, reports on an object in another namespace."""
    return labels.get("exported_namespace") not in (None, labels.get("namespace"))


def _own_place(event: Event) -> str:
    """Its host, unless that is only where the metric was scraped."""
    labels = event.labels
    is_scraped = "host" not in labels and "instance" in labels
    is_reporter = _REPORTER.search(labels.get("job", "")) or _is_about_elsewhere(labels)
    if is_scraped and (event.host in _LOOPBACK or is_reporter):
        return ""
    return event.place


def _service(labels: Labels) -> str:
    own = () if _is_about_elsewhere(labels) else _SERVICES
    name = _first(labels, ("exported_service", "exported_job", *own))
    return _in_namespace("" if _REPORTER.search(name) else name, labels)


def _own_job(labels: Labels) -> str:
    return f"job {labels['job_id']}" if "job_id" in labels else ""


def _in_namespace(name: str, labels: Labels) -> str:
    namespace = _first(labels, ("exported_namespace", "namespace"))
    return "/".join(filter(None, (namespace, name)))


def _first(labels: Labels, names: tuple[str, ...]) -> str:
    return next(filter(None, map(labels.get, names)), "")


def _without_scheme(address: str) -> str:
    """A URL also loses its login and its query, which may hold a secret."""
    if "://" not in address:
        return address
    try:
        parts = urlsplit(address)
    except ValueError:
        return ""
    return parts.netloc.rpartition("@")[2] + parts.path.rstrip("/")
