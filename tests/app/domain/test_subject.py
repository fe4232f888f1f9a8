import pytest

from app.domain.alerts.subject import LONGEST_SUBJECT, subject_of
from app.domain.events.model import FIRING, Event
from app.domain.sources.values import host_of

STATE_METRICS = "job=kube-state-metrics instance=10.42.0.9:8080"
# As kube-prometheus-stack scrapes it: a series without a pod gets the exporter's.
WITH_EXPORTERS_POD = f"{STATE_METRICS} pod=kps-kube-state-metrics-5c service=kps-kube-state-metrics"
NODE_EXPORTER = "job=node-exporter namespace=monitoring pod=node-exporter-x2 service=node-exporter"
CONTROLLER = "instance=10.0.0.9:9402 namespace=system service=controller pod=controller-5c"


def event_with(labels: dict[str, str], **fields: str) -> Event:
    instance = fields.pop("instance", labels.get("instance", ""))
    host = fields.pop("host", labels.get("host") or host_of(instance))
    return Event(
        source="prod",
        kind="prometheus",
        name="Broken",
        status=FIRING,
        severity="warning",
        host=host,
        instance=instance,
        labels=labels,
    )


@pytest.mark.parametrize(
    ("labels", "subject"),
    [
        (f"{STATE_METRICS} namespace=payments pod=checkout-7d9f uid=1", "payments/checkout-7d9f"),
        (f"{STATE_METRICS} namespace=shop pod=web-1 deployment=web", "shop/web-1"),
        (f"{STATE_METRICS} namespace=mon pod=node-exporter-x2", "mon/node-exporter-x2"),
        (f"{WITH_EXPORTERS_POD} namespace=mon uid=1", "mon/kps-kube-state-metrics-5c"),
        (f"{WITH_EXPORTERS_POD} namespace=shop deployment=web", "shop/web"),
        (f"{WITH_EXPORTERS_POD} namespace=shop job_name=backup-29", "shop/backup-29"),
        (f"{WITH_EXPORTERS_POD} namespace=mon node=worker-3", "worker-3"),
        (f"{WITH_EXPORTERS_POD} namespace=shop", "shop"),
        (f"{WITH_EXPORTERS_POD} namespace=mon exported_namespace=a exported_pod=b", "a/b"),
        ("job=kubelet node=worker-3 namespace=db persistentvolumeclaim=data-0", "db/data-0"),
        ("job=api namespace=shop service=api", "shop/api"),
        (f"{NODE_EXPORTER} instance=worker-3 device=/dev/sda1 mountpoint=/var", "worker-3 /var"),
        ("job=node instance=db-1:9100 device=/dev/sda1 mountpoint=/var", "db-1 /var"),
        ("job=node instance=10.0.0.7:9100 nodename=db-1 device=eth0", "db-1 eth0"),
        ("job=node instance=db-1:9100 name=nginx.service", "db-1 nginx.service"),
        ("job=windows instance=win-1:9182 volume=C:", "win-1 C:"),
        (f"{CONTROLLER} exported_namespace=shop ingress=cart", "shop/cart"),
        (f"{CONTROLLER} exported_namespace=shop name=cart-tls", "shop cart-tls"),
        (f"{CONTROLLER} exported_namespace=system", "system/controller-5c"),
        ("job=node instance=10.0.0.7:9100", "10.0.0.7"),
        ("job=node instance=localhost:9100 mountpoint=/", "localhost /"),
        ("job=blackbox instance=https://u:p@shop.example/cart?key=1", "shop.example/cart"),
        ("job=blackbox-tcp instance=db-1:5432", "db-1:5432"),
        ("job=blackbox instance=10.0.0.2:9115 target=https://shop.example/", "shop.example"),
        ("job=pushgateway instance=push:9091 exported_job=backup", "backup"),
        ("grafana_folder=Shop datasource_uid=P1 rulename=Orders", "Orders"),
        ("job=apiserver", "apiserver"),
        ("heartbeat=nightly-backup", "nightly-backup"),
        ("heartbeat=nightly-backup host=db-1", "db-1"),
        ("job_id=7 job_kind=shell rule=restart", "restart"),
        ("job_id=7 job_kind=shell", "job 7"),
        (f"job_id=7 rule=restart {STATE_METRICS} namespace=shop pod=web-1", "shop/web-1"),
        ("severity=critical", ""),
    ],
)
def test_the_subject_comes_from_the_most_telling_labels(labels, subject):
    pairs = dict(pair.split("=", 1) for pair in labels.split())
    assert subject_of(event_with(pairs)) == subject


def test_a_check_is_about_its_target():
    event = event_with({"check": "db", "result": "down"}, instance="db-1:5432")
    assert subject_of(event) == "db-1:5432"


def test_a_monitor_is_about_what_it_watches():
    event = event_with({"monitor": "ChannelFailing", "subject": "chat"}, instance="chat", host="")
    assert subject_of(event) == "chat"


def test_a_subject_is_one_short_line():
    subject = subject_of(event_with({"pod": "a\nb" + "c" * 5000}))
    assert subject.startswith("a bc")
    assert len(subject) == LONGEST_SUBJECT
