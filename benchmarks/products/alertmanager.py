import json
import re
from contextlib import ExitStack, contextmanager
from functools import partial

import requests

from benchmarks.alerts import make_alert
from tests.support import senders


class Alertmanager:
    def __init__(self, stack, start):
        self._stack, self._start = stack, start
        self.headers = {}
        self.crash_and_restart()

    def crash_and_restart(self):
        self._stack.close()
        url = self._stack.enter_context(self._start())
        self._metrics = f"{url}/metrics"
        self.alertmanager_api = f"{url}/api/v2"
        # It has no pages.
        self.url = self.first_page = f"{url}/api/v2/alerts"

    @staticmethod
    def body(numbers):
        return json.dumps([make_alert(number) for number in numbers]).encode()

    def taken(self):
        metrics = requests.get(self._metrics, timeout=60).text
        counts = re.findall(r"^alertmanager_alerts_received_total\S* (\S+)", metrics, re.MULTILINE)
        return sum(map(float, counts))


@contextmanager
def running_alertmanager(folder, receiver):
    webhook, route = None, {"group_by": ["alertname"], "group_wait": "30s"}
    if receiver:
        trust = {"tls_config": {"ca_file": str(receiver.ca_bundle)}}
        webhook, route = {"url": receiver.url, "http_config": trust}, {}
    with ExitStack() as stack:
        yield Alertmanager(stack, partial(senders.running_alertmanager, folder, webhook, **route))
