"""One incident from a real Prometheus: 200 pods crash in three namespaces, then recover."""

import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest
import requests

from tests.support.mail import PASSWORD, running_mail_server
from tests.support.receiver import Receiver
from tests.support.senders import running_prometheus
from tests.support.services import TOKEN, PagerDuty, Slack
from tests.support.visitor import csrf_of
from tests.support.waiting import eventually

NAME = "KubePodCrashLooping"
# Shaped as kube-prometheus's rule is, but over seconds instead of minutes.
RULE = {
    "alert": NAME,
    "expr": "kube_pod_container_status_waiting_reason"
    '{reason="CrashLoopBackOff", job="kube-state-metrics"} >= 1',
    "labels": {"severity": "warning"},
    "annotations": {
        "summary": "Pod is crash looping.",
        "description": "{{ $labels.namespace }}/{{ $labels.pod }} waits: {{ $labels.reason }}.",
        "runbook_url": "https://runbooks.example.com/kubepodcrashlooping",
    },
}
PODS = {"payments": 120, "search": 50, "shop": 30}
QUICKLY = {"min_severity": "warning", "group_wait": "1s", "group_interval": "1s"}
BY_NAMESPACE = {"group_by": ["name", "labels.namespace"], **QUICKLY}


class StateMetrics(BaseHTTPRequestHandler):
    """Stands in for kube-state-metrics."""

    def do_GET(self):
        crashing = self.server.crashing
        lines = [
            "kube_pod_container_status_waiting_reason"
            f'{{namespace="{namespace}",pod="api-{number:03}",uid="{namespace}-{number}",'
            'container="app",reason="CrashLoopBackOff"}'
            f" {int(number < crashing.get(namespace, 0))}\n"
            for namespace, count in PODS.items()
            for number in range(count)
        ]
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write("".join(lines).encode())

    def log_message(self, *args):
        pass


@contextmanager
def running_cluster(folder, instance):
    """Yields a server whose `crashing` is how many pods crash in each namespace."""
    hook = instance.source(kind="prometheus")
    with HTTPServer(("127.0.0.1", 0), StateMetrics) as cluster:
        cluster.crashing = {}
        threading.Thread(target=cluster.serve_forever, daemon=True).start()
        job = {
            "job_name": "kube-state-metrics",
            "scrape_interval": "1s",
            "static_configs": [{"targets": [f"127.0.0.1:{cluster.server_port}"]}],
        }
        try:
            with running_prometheus(folder, instance.port, hook.path, [RULE], [job]):
                yield cluster
        finally:
            cluster.shutdown()


@pytest.fixture
def pagerduty(authority):
    receiver = Receiver(authority).start()
    yield PagerDuty(None, receiver)
    receiver.stop()


@pytest.fixture
def slack(receiver):
    return Slack(None, receiver)


@pytest.fixture
def mailbox(authority):
    with running_mail_server(authority) as started:
        yield started


@pytest.fixture
def instance(new_instance, slack, pagerduty, mailbox):
    started = new_instance(secret_slack=slack.url, secret_key=TOKEN, secret_mail=PASSWORD).start()
    chat = {"kind": "slack", "url_ref": "TOCSIN_SECRET_SLACK", "timezone": "Asia/Tokyo"}
    pager = {"kind": "pagerduty", "url": pagerduty.url, "routing_key_ref": "TOCSIN_SECRET_KEY"}
    mail = {
        "kind": "email",
        "host": "localhost",
        "port": mailbox.port,
        "from": "tocsin@example.com",
        "to": ["ops@example.com"],
        "username": "tocsin",
        "password_ref": "TOCSIN_SECRET_MAIL",
    }
    started.post("/channels", {"name": "chat", **chat, **BY_NAMESPACE})
    started.post("/channels", {"name": "pager", **pager, **BY_NAMESPACE})
    started.post("/channels", {"name": "mail", **mail, **QUICKLY})
    return started


def message_starting(texts, start):
    return eventually(lambda: next((text for text in texts() if text.startswith(start)), None))


def console_page(instance, address):
    link = instance.post("/users", {"name": "p1", "role": "viewer"})["link"]
    with requests.Session() as session:
        session.trust_env = False
        assert session.post(link, csrf_of(session.get(link, timeout=60).text), timeout=60).ok
        return session.get(address, timeout=60).text


def test_200_crashing_pods_read_as_one_incident(instance, slack, pagerduty, mailbox, tmp_path):
    def in_slack(start):
        return message_starting(lambda: slack.texts, start)

    def in_mail(start):
        return message_starting(
            lambda: [f"{mail['Subject']}\n{mail.get_content()}" for mail in mailbox.mails], start
        )

    with running_cluster(tmp_path / "prometheus", instance) as cluster:
        cluster.crashing = {"payments": 5}
        first = in_slack(f"Warning: {NAME} in payments (5 firing)")
        assert first.count("Pod is crash looping.") == 1 and " JST" in first
        assert re.findall("• (.*)", first) == [f"payments/api-00{number}" for number in range(5)]
        in_mail(f"Warning: {NAME} in payments (5 firing)")

        cluster.crashing = PODS
        grown = {
            namespace: in_slack(f"Warning: {NAME} in {namespace} ({count} firing")
            for namespace, count in PODS.items()
        }
        assert re.search(r"\(120 firing, \d+ new\)", grown["payments"])
        everything = in_mail(f"Warning: {NAME} in payments, search, shop (200 firing, ")
        assert "Firing by namespace: payments 120, search 50, shop 30" in everything
        eventually(lambda: len(pagerduty.open) == 3)

        cluster.crashing = {**PODS, "shop": 27}
        partial = in_slack(f"Still warning: {NAME} in shop (27 firing, 3 resolved)")
        assert len(re.findall(r"• Resolved after \w+ · shop/api-02[789]", partial)) == 3
        in_mail(f"Still warning: {NAME} in payments, search, shop (197 firing, 3 resolved)")
        eventually(lambda: instance.count("/deliveries?channel=pager&state=dropped") == 3)
        assert len(pagerduty.open) == 3
        assert not any(text.startswith("Resolved") for text in slack.texts)

        link = re.search(r"<(\S+)\|Alerts>", partial)[1]
        page = console_page(instance, link)
        assert "shop/api-0" in page and "payments/" not in page
        shop = instance.items(f"/alerts?{urlsplit(link).query}&state=firing")
        assert sorted(one["subject"] for one in shop) == [f"shop/api-{n:03}" for n in range(27)]
        groups = instance.get("/alerts/groups?by=name,labels.namespace&state=firing")["items"]
        assert sorted(group["count"] for group in groups) == [27, 50, 120]

        taken = {"match": 'namespace="payments"', "note": "Rolling back."}
        assert instance.post("/alerts/acknowledge", taken, expect=200) == {"acknowledged": 120}
        acknowledgement = in_slack("Acknowledged by ")
        assert f"{NAME} in payments (120 alerts)\nRolling back." in acknowledgement
        eventually(lambda: len(pagerduty.acknowledged) == 1)

        cluster.crashing = {}
        for namespace in PODS:
            assert ", after " in in_slack(f"Resolved: {NAME} in {namespace} (")
        in_mail(f"Resolved: {NAME} in ")
        eventually(lambda: not pagerduty.open)

    assert pagerduty.opened == 3
    assert slack.problems == pagerduty.problems == []
    lines = [line for text in slack.texts for line in text.splitlines()[:-3]]
    assert not any("127.0.0.1" in line for line in lines)
