"""Renews a lock or a lease in the background, for as long as a sweep runs."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

# How soon a killed holder is replaced.
HOLD_FOR = timedelta(seconds=15)
RENEW_SECONDS = 3
# A run that has lasted this long is stuck, and another may take over.
LONGEST_PASS_SECONDS = 5 * 60


@contextmanager
def renewing(renew: Callable[[], None]) -> Iterator[None]:
    is_done = threading.Event()
    deadline = time.monotonic() + LONGEST_PASS_SECONDS

    def keep_renewing() -> None:
        while not is_done.wait(RENEW_SECONDS) and time.monotonic() < deadline:
            renew()

    thread = threading.Thread(target=keep_renewing, name="sweep renewal", daemon=True)
    thread.start()
    try:
        yield
    finally:
        is_done.set()
        thread.join()
