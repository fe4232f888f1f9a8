"""Each workload starts a product, and returns the alerts a second that it stored or delivered."""

import time
from functools import partial

from benchmarks.alerts import batches
from benchmarks.driver import post_all
from benchmarks.products import running_peer, running_tocsin
from benchmarks.receiver import running_receiver
from benchmarks.rules import rule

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
        return report["events"] / (time.perf_counter() - began)


def _rate(product, bodies, connections):
    before = product.taken()
    seconds = post_all(product.url, bodies, connections, SECONDS)
    return (product.taken() - before) / seconds


def _beside_peer(workload):
    return {
        "Tocsin": partial(workload, running_tocsin),
        "Alertmanager": partial(workload, running_peer),
    }


# Each row: what is measured, and what it is compared with.
ROWS = {
    "single": _beside_peer(single),
    "batch": _beside_peer(batch),
    "storm": _beside_peer(storm),
    "end-to-end": _beside_peer(end_to_end),
    "many-rules": {
        "1,000 rules and 1,000 silences": partial(
            batch, partial(running_tocsin, rules=1000, silences=1000)
        ),
        "20 rules": partial(batch, running_tocsin),
    },
    "backtest": {
        "backtest": partial(backtest, running_tocsin),
        "batch": partial(batch, running_tocsin),
    },
}
