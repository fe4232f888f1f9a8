"""Rounds of faults under steady load, each followed by a timed recovery."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from tests.faults.faults import Faults
from tests.faults.health import HealthObserver
from tests.faults.scenario import BATCH
from tests.faults.slow_faults import OUTAGE_SECONDS, SlowFaults
from tests.support.actions import shell
from tests.support.waiting import eventually

FAULTS_AT_ONCE = 8
# The load is paced so that the alerts last for about this long a round.
SECONDS_A_ROUND = 25
MOST_RECOVERY_SECONDS = 180

_LAST_DELIVERY = "SELECT coalesce(max(id), 0) FROM deliveries"
_STILL_OWED = """
    SELECT FROM deliveries WHERE finished_at IS NULL AND id <= %(until)s
    UNION ALL SELECT FROM deliveries WHERE resume_at IS NOT NULL AND id <= %(until)s LIMIT 1
"""
_STALE_SWEEPS = "SELECT name FROM sweeps WHERE interval <= '5s' AND finished_at < %(since)s"


class Campaign:
    def __init__(self, cluster, scenario, witness, chance):
        self._cluster, self._scenario, self._chance = cluster, scenario, chance
        self._quick = Faults(cluster, scenario, witness, chance).kinds
        self._slow = SlowFaults(cluster, witness).kinds
        self._kinds = self._quick | self._slow
        self._observer = HealthObserver(
            cluster.status_of, scenario.hook_path, witness, time.monotonic
        )
        self._is_over = threading.Event()
        self.health = self._observer.record
        self.recoveries = []
        self.last_delivery = 0

    def plan(self, faults, with_slow_faults):
        """The rounds, each a list of the faults that strike together."""
        slow = [[name] for name in self._slow] if with_slow_faults else []
        return self._deal(faults or len(self._quick)) + slow

    def run(self, rounds, alerts):
        # The slow faults get a share of the load too, though little of it is taken during them.
        slow_rounds = sum(names[0] in self._slow for names in rounds)
        seconds = len(rounds) * SECONDS_A_ROUND + slow_rounds * OUTAGE_SECONDS // 2
        with self._under_load(alerts, seconds):
            self._recover()
            for names in rounds:
                self._strike(names)
                self.recoveries.append(self._recover())
                print(
                    f"{self.recoveries[-1]:5.1f} s to recover from: {', '.join(names)}", flush=True
                )
        self._recover()

    def _deal(self, count):
        """Every kind comes once before any comes again."""
        kinds = list(self._quick)
        decks = (self._chance.sample(kinds, len(kinds)) for _ in itertools.count())
        dealt = list(itertools.islice(itertools.chain.from_iterable(decks), count))
        hands = [dealt[start : start + FAULTS_AT_ONCE] for start in range(0, count, FAULTS_AT_ONCE)]
        return [sorted(hand, key=kinds.index) for hand in hands]

    def _strike(self, names):
        with ExitStack() as lifting:
            ends = []
            for name in names:
                seconds = lifting.enter_context(self._kinds[name]())
                ends.append(time.monotonic() + seconds)
            time.sleep(max(max(ends) - time.monotonic(), 0))

    def _recover(self):
        """Seconds until all that was queued has left, each sweep has run, and a new job has too."""
        cluster, began = self._cluster, time.monotonic()
        [[since]], [[self.last_delivery]] = cluster.sql("SELECT now()"), cluster.sql(_LAST_DELIVERY)
        job = cluster.start_job(shell("true"))
        for has_recovered in (
            self._has_all_left,
            lambda: not cluster.sql(_STALE_SWEEPS, since=since),
            lambda: cluster.job(job)["finished_at"],
        ):
            eventually(has_recovered, MOST_RECOVERY_SECONDS, pause=0.25)
        seconds = time.monotonic() - began
        # A role that did not outlive the faults fails the campaign here.
        for pod in cluster.pods:
            pod.wait_until_alive()
        return seconds

    def _has_all_left(self):
        self._scenario.undo_late_changes()
        return not self._cluster.sql(_STILL_OWED, until=self.last_delivery)

    @contextmanager
    def _under_load(self, alerts, seconds):
        with ThreadPoolExecutor(3) as pool:
            sending = pool.submit(self._send, alerts, BATCH * seconds / alerts)
            deciding = pool.submit(self._decide)
            observing = pool.submit(self._observe)
            try:
                yield
                eventually(lambda: len(self._scenario.fired) >= alerts or sending.done(), seconds)
            finally:
                self._is_over.set()
            sending.result()
            deciding.result()
            observing.result()

    def _send(self, alerts, seconds_apart):
        scenario, began = self._scenario, time.monotonic()
        # It goes on for as long as the faults do, within a bound.
        for number in range(5 * alerts // BATCH):
            if self._is_over.wait(began + number * seconds_apart - time.monotonic()):
                return
            body, *numbers = scenario.next_post()
            status, answer = self._cluster.send("POST", scenario.hook_path, json.dumps(body), {})
            assert status == 200, answer
            scenario.note_accepted(answer, *numbers)

    def _decide(self):
        while not self._is_over.wait(1):
            # A decision whose answer was lost is refused when it is sent again.
            with suppress(AssertionError):
                self._scenario.decide_approvals()

    def _observe(self):
        while not self._is_over.wait(1):
            self._observer.look()
