"""Faults that last minutes, and so strike alone and only in the long campaign."""

import socket
import time
from contextlib import ExitStack, contextmanager

from tests.faults.health import LONGEST_UNREPORTED_SECONDS, RECOVERY_SECONDS
from tests.support.waiting import eventually

# Long enough for a heartbeat, which goes every minute, to be due when it must be withheld.
OUTAGE_SECONDS = LONGEST_UNREPORTED_SECONDS + 60 + RECOVERY_SECONDS
HANGING_CHECKS, TARGETS_EACH = 5, 1000
MOST_SECONDS_TO_ALERT = 240

FULL_DISK, CUT_OFF = "fill PostgreSQL's disk", "cut PostgreSQL off"

_ALERTS_OF_THE_OUTAGE = "SELECT id FROM alerts WHERE source = 'check' AND name LIKE 'outage-%%'"


class SlowFaults:
    def __init__(self, cluster, witness):
        self._cluster, self._witness = cluster, witness
        self.kinds = {
            FULL_DISK: self._fill_disk,
            CUT_OFF: self._cut_off,
            "hang 5,000 check targets": self._hang_targets,
        }

    @contextmanager
    def _fill_disk(self):
        postgres = self._cluster.postgres
        with postgres.disk.full():
            # Whatever PostgreSQL frees is taken too.
            for _ in range(OUTAGE_SECONDS):
                postgres.disk.use_up_free_space()
                time.sleep(1)
        postgres.start_if_it_stopped()
        yield 0

    @contextmanager
    def _cut_off(self):
        with ExitStack() as stack:
            for relay in self._cluster.postgres.relays:
                stack.enter_context(relay.cut_off())
            yield OUTAGE_SECONDS

    @contextmanager
    def _hang_targets(self):
        """It lasts until a receiver has heard of every target, and of one closed port."""
        earlier = self._heard_of()
        # One listens and never accepts. The other does not listen.
        with socket.create_server(("127.0.0.1", 0)) as hanging, socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            urls = [f"{_url_of(hanging)}/{number}" for number in range(TARGETS_EACH)]
            checks = {f"outage-{number}": urls for number in range(HANGING_CHECKS)}
            checks["outage-closed"] = [_url_of(closed)]
            for name, targets in checks.items():
                check = {"name": name, "kind": "http", "targets": targets, "threshold": 1}
                self._cluster.post("/checks", check)
            try:
                expected = sum(map(len, checks.values()))
                eventually(
                    lambda: len(self._heard_of() - earlier) == expected,
                    MOST_SECONDS_TO_ALERT,
                    pause=2,
                )
                yield 0
            finally:
                for name in checks:
                    self._cluster.delete(f"/checks/{name}")

    def _heard_of(self):
        heard = {one.alert_id for one in list(self._witness.arrivals) if one.event == "fired"}
        return heard & {row.id for row in self._cluster.sql(_ALERTS_OF_THE_OUTAGE)}


def _url_of(server):
    return f"http://127.0.0.1:{server.getsockname()[1]}"
