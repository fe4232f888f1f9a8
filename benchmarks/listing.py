"""Alertmanager's list of every alert, which Karma and Grafana ask for again and again."""

import psutil
import requests

from benchmarks.alerts import batches
from benchmarks.driver import post_all
from benchmarks.workloads import milliseconds_to_get

LISTED = 10_000
CALLS_FOR_CPU = 10


def listing(start, folder):
    with start(folder, None) as product:
        if not hasattr(product, "alertmanager_api"):
            return {}
        post_all(product.url, map(product.body, batches(LISTED, 100)), 4)
        session = requests.Session()
        session.headers.update(product.headers)
        figures = {}
        for path in ("/alerts", "/alerts/groups"):
            url, name = product.alertmanager_api + path, f"`/api/v2{path}` with 10,000 alerts"
            answer = session.get(url, timeout=120)
            assert answer.content.count(b'"fingerprint"') >= LISTED
            figures[f"{name}, ms"] = milliseconds_to_get(session, url)
            before = _cpu_seconds()
            for _ in range(CALLS_FOR_CPU):
                session.get(url, timeout=120)
            figures[f"{name}, CPU ms"] = 1000 * (_cpu_seconds() - before) / CALLS_FOR_CPU
        return figures


def _cpu_seconds():
    """Of all of the product's processes, its database and idle workers included."""
    return sum(sum(one.cpu_times()[:4]) for one in psutil.Process().children(recursive=True))
