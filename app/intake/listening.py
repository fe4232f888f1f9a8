"""Records when hooks were reachable, so that Tocsin's own downtime expires no alert."""

import threading
import time
from contextlib import suppress

from sqlalchemy import case, update

from app.base.errors import Unavailable
from app.domain.alerts.listening import BEAT, LONGEST_GAP
from app.store.db import NOW, Database, Transaction
from app.store.tables.sources import listening


def mark_listening(tx: Transaction) -> None:
    was_down = listening.c.until < NOW - LONGEST_GAP
    since = case((was_down, NOW), else_=listening.c.since)
    tx.execute(update(listening).values(since=since, until=NOW))


def keep_marking(database: Database) -> None:
    """Start a thread that records it for as long as this process lives."""

    def beat() -> None:
        while True:
            with suppress(Unavailable):
                database.run(mark_listening)
            time.sleep(BEAT.total_seconds())

    threading.Thread(target=beat, name="listening", daemon=True).start()
