"""How long `tocsin up` takes to start, and the memory of all its processes together."""

import re
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.alerts import batches
from benchmarks.driver import post_all
from benchmarks.products.tocsin import running_tocsin
from benchmarks.receiver import running_receiver

MINUTES_OF_LOAD = 10


def start_and_idle(folder):
    with running_tocsin(folder, None) as product:
        instance = product.instance
        instance.stop()
        began = time.perf_counter()
        instance.start()
        seconds = time.perf_counter() - began
        # By then each worker has run each of its sweeps.
        time.sleep(7)
        return {"warm start, s": seconds, "idle, MiB": _mebibytes(instance.processes())}


def under_long_load(folder):
    """Each second, 100 alerts fire and the last 100 resolve, and each is a message."""
    figures = {}
    with (
        running_receiver(folder / "nginx") as receiver,
        running_tocsin(folder, receiver) as product,
    ):
        began = time.monotonic()
        for second, batch in enumerate(batches(MINUTES_OF_LOAD * 60 * 100, 100), start=1):
            post_all(product.url, [product.body(batch)], 1)
            time.sleep(max(began + second - time.monotonic(), 0))
            post_all(product.url, [product.body(batch, "resolved")], 1)
            if second / 60 in (2, 6, MINUTES_OF_LOAD):
                # Without files and PostgreSQL's cache, which grows until it is full.
                heaps = _mebibytes(product.instance.processes(), "Pss_Anon")
                figures[f"heaps after {second // 60} minutes of load, MiB"] = heaps
    return figures


def _mebibytes(processes, measure="Pss"):
    kibibytes = 0
    for process in processes:
        # One of PostgreSQL's may have just ended.
        with suppress(OSError):
            rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
            kibibytes += int(re.search(rf"^{measure}: +(\d+)", rollup, re.MULTILINE)[1])
    return kibibytes / 1024
