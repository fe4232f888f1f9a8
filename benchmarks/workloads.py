"""Each workload starts a product, and returns its figures by name."""

import time
from statistics import median

import requests

from benchmarks.alerts import batches
from benchmarks.driver import post_all
from benchmarks.receiver import Receiver, running_receiver
from benchmarks.rules import rule

# A run ends at whichever comes first.
ALERTS = 100_000
SECONDS = 10
BATCH = "batch, alerts/s"


def single(start, folder):
    with start(folder, None) as product:
        bodies = [product.body(batch) for batch in batches(ALERTS, 1)]
        return {"single, alerts/s": _rate(product, bodies, 16)}


def batch(start, folder, figure=BATCH):
    with start(folder, None) as product:
        return {figure: batch_rate(product)}


def batch_rate(product, first=0):
    return _rate(product, [product.body(batch) for batch in batches(ALERTS, 100, first)], 4)


def storm(start, folder):
    with start(folder, None) as product:
        bodies = [product.body(batch) for batch in batches(1000, 100)]
        post_all(product.url, bodies, 4)
        return {"storm, alerts/s": _rate(product, bodies * (ALERTS // 1000), 4)}


def end_to_end(start, folder):
    count = 10_000
    with running_receiver(folder / "nginx") as receiver, start(folder, receiver) as product:
        bodies = [product.body(batch) for batch in batches(count, 100)]
        began = time.time()
        post_all(product.url, bodies, 4)
        return {"end to end, alerts/s": count / (receiver.wait_for(count) - began)}


def first_page(start, folder):
    with start(folder, None) as product:
        posted = 1000 if hasattr(product, "multiply") else ALERTS
        post_all(product.url, map(product.body, batches(posted, 100)), 4)
        if posted < ALERTS:
            product.multiply(ALERTS // posted)
        session = requests.Session()
        session.headers.update(product.headers)
        times = milliseconds_to_get(session, product.first_page)
        return {"first page of 100,000 open alerts, ms": times}


def milliseconds_to_get(session, url):
    """The median of nine, or of as many as fit into three seconds."""
    times = []
    while len(times) < 9 and sum(times) < 3:
        began = time.perf_counter()
        answer = session.get(url, allow_redirects=False, timeout=120)
        assert answer.status_code == 200, (url, answer.text)
        times.append(time.perf_counter() - began)
    return 1000 * median(times)


def crash(start, folder):
    """The receiver is down while 1,000 alerts are accepted, and comes up after the kill."""
    receiver = Receiver(folder / "nginx")
    with start(folder, receiver) as product:
        post_all(product.url, map(product.body, batches(1000, 100)), 4)
        product.crash_and_restart()
        with receiver.running():
            deadline = time.monotonic() + 2 * SECONDS
            while len(receiver.arrivals()) < 1000 and time.monotonic() < deadline:
                time.sleep(0.5)
            return {"kill -9 with 1,000 undelivered, arrivals": len(receiver.arrivals())}


def backtest(start, folder):
    """Replays what a run of Batch has stored, with one rule changed."""
    with start(folder, None) as product:
        post_all(product.url, [product.body(batch) for batch in batches(ALERTS, 100)], 4, SECONDS)
        changed = {
            "rules": [{**rule(3, "live"), "action": {"kind": "notify", "channels": ["ops"]}}]
        }
        began = time.perf_counter()
        report = product.instance.post("/config/backtest", {"config": changed, "since": "1h"})
        assert report["reproduced"] == report["events"] and report["pages"]["gained"], report
        return {"backtest, alerts/s": report["events"] / (time.perf_counter() - began)}


def _rate(product, bodies, connections):
    before = product.taken()
    seconds = post_all(product.url, bodies, connections, SECONDS)
    return (product.taken() - before) / seconds
