"""One more rule of the books: after two minutes without taking or delivering, health says so."""

import itertools
import json
from dataclasses import dataclass, field

from tests.support.bodies import alert, group

LONGEST_UNREPORTED_SECONDS = 120
# Health may come back this much sooner than the next test alert shows that it is true.
RECOVERY_SECONDS = 10


@dataclass
class HealthRecord:
    """The moments, in seconds, at which each thing was seen from outside."""

    looked: list[float] = field(default_factory=list)
    taken: list[float] = field(default_factory=list)
    delivered: list[float] = field(default_factory=list)
    ready: list[float] = field(default_factory=list)
    heartbeats: list[float] = field(default_factory=list)

    def gaps(self, moments):
        return list(itertools.pairwise([self.looked[0], *moments, self.looked[-1]]))

    def longest_gap(self, moments):
        return max(end - start for start, end in self.gaps(moments))


class HealthObserver:
    """Each look posts a test alert, so there is always one to take and then to deliver."""

    def __init__(self, status_of, hook_path, witness, clock):
        """`status_of(method, path, body)` makes one attempt."""
        self.record = HealthRecord()
        self._status_of, self._hook_path = status_of, hook_path
        self._witness, self._clock = witness, clock
        self._arrivals = self._heartbeats = 0

    def look(self):
        record = self.record
        record.looked.append(self._clock())
        arrivals, heartbeats = len(self._witness.arrivals), self._witness.heartbeats
        if arrivals > self._arrivals:
            record.delivered.append(record.looked[-1])
        if heartbeats > self._heartbeats:
            record.heartbeats.append(record.looked[-1])
        self._arrivals, self._heartbeats = arrivals, heartbeats

        if self._status_of("GET", "/readyz", b"") == 200:
            record.ready.append(self._clock())
        body = group(alert("Canary", role="plain", look=str(len(record.looked))))
        if self._status_of("POST", self._hook_path, json.dumps(body)) == 200:
            record.taken.append(self._clock())


def false_health(record):
    """By promise, the moments that break it. Readiness speaks only for taking alerts."""
    findings = {
        "ready while taking no alerts": _within(record.gaps(record.taken), record.ready),
        "heartbeat while taking no alerts": _within(record.gaps(record.taken), record.heartbeats),
        "heartbeat while delivering nothing": _within(
            record.gaps(record.delivered), record.heartbeats
        ),
    }
    return {promise: cases for promise, cases in findings.items() if cases}


def _within(gaps, claims):
    return [
        f"{moment - start:.0f} s into an outage of {end - start:.0f} s"
        for start, end in gaps
        for moment in claims
        if start + LONGEST_UNREPORTED_SECONDS < moment < end - RECOVERY_SECONDS
    ]
