"""An event's labels as Alertmanager would have them."""

from app.domain.events.model import Event

# The kinds of source whose alerts arrive with labels in Prometheus's manner.
LABELLED_KINDS = frozenset({"prometheus", "alertmanager", "grafana"})
# For an alert of any other kind, these fields stand in for labels that it lacks.
STAND_IN_FIELDS = ("severity", "source", "host", "instance")
# Tocsin sets these itself. A sender's own label of that name is kept under the second name.
DISPLACED_LABELS = {"peer_ip": "exported_peer_ip", "peer_netgroup": "exported_peer_netgroup"}


def add_peer_labels(event: Event, peer_labels: dict[str, str]) -> None:
    labels = event.labels
    for name, text in peer_labels.items():
        if name in labels:
            labels[DISPLACED_LABELS[name]] = labels[name]
        labels[name] = text


def alertmanager_labels(event: Event) -> dict[str, str]:
    labels = event.labels.copy()
    for name, kept_as in DISPLACED_LABELS.items():
        labels.pop(name, None)
        if kept_as in labels:
            labels[name] = labels.pop(kept_as)
    if event.kind in LABELLED_KINDS:
        return labels
    stand_ins = {name: text for name in STAND_IN_FIELDS if (text := getattr(event, name))}
    return {**stand_ins, **labels, "alertname": event.name}
