"""Each product, started afresh: where to post, what to post, and how many alerts it has taken."""

import json
import re
from contextlib import contextmanager

import requests

from benchmarks.alerts import make_alert
from benchmarks.rules import rule, silence
from tests.support.instance import Instance
from tests.support.senders import running_alertmanager
from tests.support.waiting import eventually


class Tocsin:
    def __init__(self, instance):
        self.instance = instance
        self.url = instance.url + instance.source(kind="alertmanager").path

    @staticmethod
    def body(numbers, status="firing"):
        alerts = [{**make_alert(n), "status": status, "fingerprint": f"{n:016x}"} for n in numbers]
        return json.dumps({"version": "4", "status": status, "alerts": alerts}).encode()

    def taken(self):
        return self.instance.count("/events?source=prod")


class Alertmanager:
    def __init__(self, url):
        self._metrics = f"{url}/metrics"
        self.url = f"{url}/api/v2/alerts"

    @staticmethod
    def body(numbers):
        return json.dumps([make_alert(number) for number in numbers]).encode()

    def taken(self):
        metrics = requests.get(self._metrics, timeout=60).text
        counts = re.findall(r"^alertmanager_alerts_received_total\S* (\S+)", metrics, re.MULTILINE)
        return sum(map(float, counts))


@contextmanager
def running_tocsin(folder, receiver, rules=20, silences=0):
    """As `tocsin up` runs by default."""
    settings = {"ca_bundle": receiver.ca_bundle, "egress_allow": "127.0.0.1"} if receiver else {}
    instance = Instance(folder, secret_ops="a signing key", **settings).start()
    try:
        if receiver:
            instance.channel(receiver, secret_ref="TOCSIN_SECRET_OPS")
        else:
            unused = {"kind": "webhook", "url_ref": "TOCSIN_SECRET_UNSET", "min_severity": None}
            instance.post("/channels", {"name": "ops", **unused})
        # Where messages are not timed, rules do everything but send.
        for number in range(rules):
            instance.rule(**rule(number, "live" if receiver else "shadow"))
        for number in range(silences):
            instance.post("/silences", silence(number))
        # The workers start after the API, and must not do so on the clock.
        eventually(lambda: instance.get("/status")["sweeps"])
        yield Tocsin(instance)
    finally:
        instance.stop()


@contextmanager
def running_peer(folder, receiver):
    webhook, route = None, {"group_by": ["alertname"], "group_wait": "30s"}
    if receiver:
        trust = {"tls_config": {"ca_file": str(receiver.ca_bundle)}}
        webhook, route = {"url": receiver.url, "http_config": trust}, {}
    with running_alertmanager(folder, webhook, **route) as url:
        yield Alertmanager(url)
