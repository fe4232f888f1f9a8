"""Whole client commands, from the start of the process to its end, in milliseconds."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.alerts import batches
from benchmarks.driver import post_all
from benchmarks.products.tocsin import running_tocsin

REPEATS = 9
COMMANDS = (
    "alerts",
    "events --json",
    "why 1",
    "rules",
    "silence add host=a --for 1h",
    "config export",
    "config diff tocsin.yaml",
)


def time_commands(folder):
    with running_tocsin(folder, None) as product:
        post_all(product.url, [product.body(batch) for batch in batches(10_000, 100)], 4)
        environment = {
            **product.instance.environment,
            "TOCSIN_DATA_DIR": str(product.instance.data),
        }

        def run(words):
            command = [Path(sys.executable).with_name("tocsin"), *words.split()]
            return subprocess.check_output(
                command, env=environment, cwd=folder, stderr=subprocess.DEVNULL
            )

        (folder / "tocsin.yaml").write_bytes(run("config export"))
        return {
            f"`tocsin {words}`, ms": median(_timed(run, words) for _ in range(REPEATS))
            for words in COMMANDS
        }


def _timed(run, words):
    began = time.perf_counter()
    run(words)
    return 1000 * (time.perf_counter() - began)
