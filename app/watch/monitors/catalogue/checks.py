"""The monitor of checks that cannot probe their targets, and so would miss an outage."""

from collections import defaultdict
from datetime import timedelta

from sqlalchemy import select

from app.domain.events.severity import CRITICAL
from app.domain.watches.check import UNKNOWN
from app.domain.watches.history import LETTER_OF
from app.domain.watches.monitor import Monitor, Observation, Reading
from app.store.tables.watch import check_targets
from app.watch.monitors.facts import DatabaseFacts


def checks_that_cannot_run(facts: DatabaseFacts) -> Reading:
    unprobed = select(*check_targets.c["check", "target", "ring"]).where(
        check_targets.c.history.endswith(LETTER_OF[UNKNOWN])
    )
    by_check = defaultdict(list)
    for row in facts.work.execute(unprobed.order_by(check_targets.c.target)):
        by_check[row.check].append(row)
    observations = []
    for name, (first, *others) in by_check.items():
        more = f" and {len(others):,} more" if others else ""
        cause = first.ring[-1]["detail"].removesuffix(".")
        summary = f"Check {name} cannot probe {first.target}{more}: {cause}."
        observations.append(Observation(name, 1 + len(others), summary))
    return Reading(observations)


MONITORS = [
    Monitor(
        "check-cannot-run",
        "A check cannot probe its targets, so it would not notice an outage.",
        checks_that_cannot_run,
        "targets",
        threshold=1,
        duration=timedelta(minutes=5),
        severity=CRITICAL,
    ),
]
