"""A bounded queue, and one thread that posts it. Nothing it logs starts with ALERT:."""

from __future__ import annotations

import json
import logging
import os
import sys
import threading
from collections import deque

import requests

PREFIX = "ALERT:"
# Room for 256 alerts that are being posted, and 256 more that are waiting.
CAPACITY = 512
FLUSH_SECONDS = 3.0
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 30.0

log = logging.getLogger("tocsin_handler")


class Sender:
    def __init__(self, url: str) -> None:
        self._url = url
        self._queues: dict[int, _ProcessQueue] = {}

    def offer(self, record: dict[str, object]) -> None:
        # Threads and locks do not survive a fork, and the parent will send what it had queued.
        process = os.getpid()
        own_queue = self._queues.get(process) or self._queues.setdefault(
            process, _ProcessQueue(self._url)
        )
        own_queue.offer(record)

    def flush(self) -> None:
        if own_queue := self._queues.get(os.getpid()):
            own_queue.flush()


class _ProcessQueue:
    """One process's queue and thread."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._queue: deque[dict[str, object]] = deque()
        self._changed = threading.Condition()
        self._overflowed = 0
        self._is_started = False
        self._is_flushing = False

    def offer(self, record: dict[str, object]) -> None:
        with self._changed:
            if len(self._queue) < CAPACITY:
                self._queue.append(record)
            else:
                self._overflowed += 1
            self._changed.notify_all()
            if not self._is_started:
                self._is_started = True
                self._start()

    def flush(self) -> None:
        with self._changed:
            self._is_flushing = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._queue, FLUSH_SECONDS)
            unsent = len(self._queue)
        self._report_overflow()
        if unsent:
            log.warning("%d alerts have not reached Tocsin", unsent)

    def _start(self) -> None:
        threading.Thread(target=self._serve, name="tocsin-handler", daemon=True).start()
        # A child of multiprocessing exits without running atexit, and so without flushing logs.
        util = sys.modules.get("multiprocessing.util")
        if util is not None and sys.modules["multiprocessing"].parent_process() is not None:
            util.Finalize(None, self.flush, exitpriority=0)

    def _serve(self) -> None:
        session, pause = requests.Session(), FIRST_PAUSE_SECONDS
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue)
                if self._is_flushing:
                    # The program is about to exit, so there is no time for a long pause.
                    pause = FIRST_PAUSE_SECONDS
                batch, self._is_flushing = list(self._queue), False
            is_settled = self._post(session, batch)
            self._report_overflow()
            with self._changed:
                if is_settled:
                    for _ in batch:
                        self._queue.popleft()
                    self._changed.notify_all()
                else:
                    self._changed.wait_for(lambda: self._is_flushing, pause)
            pause = FIRST_PAUSE_SECONDS if is_settled else min(2 * pause, LONGEST_PAUSE_SECONDS)

    def _post(self, session: requests.Session, batch: list[dict[str, object]]) -> bool:
        """Return True if the batch needs no retry: it was accepted, or permanently refused."""
        try:
            body = json.dumps(batch)
            status = session.post(self._url, body, timeout=5, allow_redirects=False).status_code
        except Exception as error:
            # Log only the error's type. Its text contains the URL, which contains the token.
            log.warning("cannot reach Tocsin (%s); trying again", type(error).__name__)
            return False
        if status >= 500 or status in (408, 429):
            log.warning("Tocsin answered %d; trying again", status)
            return False
        if status != 200:
            log.warning("Tocsin refused %d alerts with status %d", len(batch), status)
        return True

    def _report_overflow(self) -> None:
        with self._changed:
            count, self._overflowed = self._overflowed, 0
        if count:
            log.warning("alert queue overflow: %d alerts were only logged", count)
