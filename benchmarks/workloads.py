"""Each workload starts a product, and returns the alerts a second that it stored or delivered."""

import time
from functools import partial

from benchmarks.alerts import batches
from benchmarks.driver import post_all
from benchmarks.products import running_peer, running_tocsin
from benchmarks.receiver import running_receiver

# A run ends at whichever comes first.
ALERTS = 100_000
SECONDS = 10


def single(start, folder):
    with start(folder, None) as product:
        return _rate(product, [product.body(batch) for batch in batches(ALERTS, 1)], 16)


def batch(start, folder):
    with start(folder, None) as product:
        return _rate(product, [product.body(batch) for batch in batches(ALERTS, 100)], 4)


def storm(start, folder):
    with start(folder, None) as product:
        bodies = [product.body(batch) for batch in batches(1000, 100)]
        post_all(product.url, bodies, 4)
        return _rate(product, bodies * (ALERTS // 1000), 4)


def end_to_end(start, folder):
    count = 10_000
    with running_receiver(folder / "nginx") as receiver, start(folder, receiver) as product:
        bodies = [product.body(batch) for batch in batches(count, 100)]
        began = time.time()
        post_all(product.url, bodies, 4)
        return count / (receiver.wait_for(count) - began)


def _rate(product, bodies, connections):
    before = product.taken()
    seconds = post_all(product.url, bodies, connections, SECONDS)
    return (product.taken() - before) / seconds


BESIDE_PEER = {"Tocsin": running_tocsin, "Alertmanager": running_peer}
MANY_RULES = {
    "1,000 rules and 1,000 silences": partial(running_tocsin, rules=1000, silences=1000),
    "20 rules": running_tocsin,
}

# Each row: a workload, then what is measured and what it is compared with.
ROWS = {
    "single": (single, BESIDE_PEER),
    "batch": (batch, BESIDE_PEER),
    "storm": (storm, BESIDE_PEER),
    "end-to-end": (end_to_end, BESIDE_PEER),
    "many-rules": (batch, MANY_RULES),
}
