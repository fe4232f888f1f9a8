"""`decide`, with its state in memory and a queue of timers in place of the sweeps."""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from app.decide.core import decide
from app.decide.model import Changes, Ids, Input, State
from app.decide.needs import accounts_needed
from app.domain.alerts.model import Alert
from app.domain.config.snapshot import Config
from app.domain.events.model import Cause, Event, decode_event
from app.domain.jobs.model import JobSummary
from app.domain.messages.people import Unreached
from app.domain.policies.silence import Silence
from app.domain.rules.guardrails import Budget


class _Timer(NamedTuple):
    due_at: datetime
    # These two break ties in the same order as the sweeps.
    jobs_so_far: int
    alert_id: int
    cause: Cause
    key: str


class Simulator:
    def __init__(
        self,
        config: Config,
        now: datetime,
        *,
        expires: Callable[[Alert], bool],
        progress_job: Callable[[JobSummary, datetime], None],
    ) -> None:
        """`expires` says which alerts end by a timer. `progress_job` stands in for job workers."""
        self.config = config
        self.now = now
        # Nothing is stored, so provisional ids are enough.
        self.state = State(
            Ids(first_provisional=1), Ids(first_provisional=1), budgets=defaultdict(Budget)
        )
        self._expires = expires
        self._progress_job = progress_job
        self._bodies: dict[str, bytes] = {}
        self._stale_firings: dict[str, bytes] = {}
        self._timers: list[_Timer] = []
        # A timer in the queue that is not here has been replaced.
        self._latest: dict[tuple[str, Cause], _Timer] = {}
        self._waiting_on: defaultdict[int, set[str]] = defaultdict(set)
        self._jobs_by_alert: Counter[int | None] = Counter()

    def decide(self, inputs: Sequence[Input], now: datetime) -> Changes:
        self.now = max(self.now, now)
        if self.state.jobs:
            for key in {item.key for item in inputs} & self.state.jobs.keys():
                self._progress_jobs(key)
            # Another alert's job may have been cancelled, which lifts the cooldown.
            for account in accounts_needed(self.config, self.state, inputs, self.now):
                if job := self.state.budgets[account].last_job:
                    self._progress_job(job, self.now)
        changes = decide(self.config, self.state, inputs, self.now)
        self._jobs_by_alert.update(job.origin.alert_id for job in changes.jobs)
        self._follow(changes)
        self._follow_stale_firings(changes)
        self._follow_flaps(changes)
        return changes

    def follow_up(
        self, cause: Cause, key: str, now: datetime, by: str = "", failed: Unreached | None = None
    ) -> Changes:
        """What a person or a sweep does to the key's current alert, if it has one."""
        if cause is Cause.REVIEWED and key not in self.state.alerts:
            return self._review_stale_firing(key, now)
        if (alert := self.current_alert(key)) is None:
            return Changes()
        body = self._bodies[key]
        item = Input(
            cause, key, decode_event(body), body, alert_id=alert.id, by=by, unreached=failed
        )
        return self.decide([item], now)

    def current_alert(self, key: str) -> Alert | None:
        """The key's open alert or, between two flaps, the one that ended last."""
        flaps = self.state.flaps.get(key)
        return self.state.alerts.get(key) or (flaps.ended_alert if flaps else None)

    def run_timers(self, until: datetime, late_by: timedelta = timedelta()) -> Iterator[Changes]:
        while self._timers and self._timers[0].due_at <= until:
            timer = heapq.heappop(self._timers)
            if self._latest.get((timer.key, timer.cause)) is timer:
                lag = timedelta() if timer.cause is Cause.RECEIVED else late_by
                yield self._fire_timer(timer, timer.due_at + lag)

    def review_what_is_due(self, keys: Iterable[str], now: datetime) -> Iterator[Changes]:
        reviews = filter(None, [self._latest.get((key, Cause.REVIEWED)) for key in keys])
        for timer in sorted(reviews, key=lambda timer: (timer.jobs_so_far, timer.alert_id)):
            if timer.due_at <= now and self._latest.get((timer.key, timer.cause)) is timer:
                yield self._fire_timer(timer, now)

    def end_silence(self, silence: Silence) -> Iterator[Changes]:
        """Remind the channels of the alerts that were firing before a person's silence began."""
        for key, alert in list(self.state.alerts.items()):
            is_older = alert.fired_at <= silence.starts_at
            if is_older and silence.matches(decode_event(self._bodies[key])):
                yield self.follow_up(Cause.UNSILENCED, key, silence.expires_at)

    def latest_event(self, key: str) -> Event:
        return decode_event(self._bodies[key])

    def repeat_at(self, alert: Alert, due_at: datetime | None) -> None:
        """Have its sender repeat its latest event at that time. None cancels that."""
        self._set_timer(due_at, alert.id, Cause.RECEIVED, alert.key)

    def expire_when_due(self, alert: Alert) -> None:
        is_held = alert.hold is not None and alert.hold.is_on(self.now)
        due_at = alert.expires_at if is_held else alert.open_until
        self._set_timer(due_at, alert.id, Cause.EXPIRED, alert.key)

    def watch_watchdogs(self, changes: Changes) -> None:
        for key, watchdog in changes.watchdogs.items():
            self._set_timer(watchdog.due_at, 0, Cause.OVERDUE, key)

    def _review_stale_firing(self, key: str, now: datetime) -> Changes:
        if (body := self._stale_firings.get(key)) is None:
            return Changes()
        return self.decide([Input(Cause.REVIEWED, key, decode_event(body), body)], now)

    def _follow(self, changes: Changes) -> None:
        """Do the work of the database and the sweeps: keep bodies and set timers."""
        for alert in itertools.chain(changes.changed.values(), changes.opened.values()):
            current = self.current_alert(alert.key)
            if current is None:
                self._bodies.pop(alert.key, None)
            elif current is alert and (body := alert.body or changes.bodies.get(alert.id)):
                self._bodies[alert.key], alert.body = bytes(body), None
            if alert.resolved_at is None:
                self._set_timers(alert)
        for alert in changes.repeated.values():
            self._set_expiry(alert)
        for inhibitor_id in changes.inhibition_keys:
            for key in self._waiting_on.pop(inhibitor_id, ()):
                if (held := self.state.alerts.get(key)) and held.inhibited_by == inhibitor_id:
                    self._set_timer(self.now, held.id, Cause.REVIEWED, key)

    def _follow_stale_firings(self, changes: Changes) -> None:
        for key, resolution in changes.resolutions.items():
            if resolution.stale_event_id is None:
                self._stale_firings.pop(key, None)
            elif body := changes.bodies.get(resolution.stale_event_id):
                self._stale_firings[key] = body
                self._set_timer(resolution.recheck_at, 0, Cause.REVIEWED, key)

    def _follow_flaps(self, changes: Changes) -> None:
        for key, flaps in changes.flaps.items():
            self._set_timer(flaps.settles_at, flaps.alert_id or 0, Cause.SETTLED, key)
            if self.current_alert(key) is None:
                self._bodies.pop(key, None)

    def _set_timers(self, alert: Alert) -> None:
        if alert.inhibited_by is not None:
            self._waiting_on[alert.inhibited_by].add(alert.key)
        elif alert.recheck_at is not None or self._latest:
            self._set_timer(alert.recheck_at, alert.id, Cause.REVIEWED, alert.key)
        if alert.escalate_at is not None:
            self._set_timer(alert.escalate_at, alert.id, Cause.ESCALATED, alert.key)
        self._set_expiry(alert)

    def _set_expiry(self, alert: Alert) -> None:
        if alert.expires_at is not None and self._expires(alert):
            self.expire_when_due(alert)

    def _set_timer(self, due_at: datetime | None, alert_id: int, cause: Cause, key: str) -> None:
        if due_at is None:
            self._latest.pop((key, cause), None)
            return
        jobs_so_far = self._jobs_by_alert[alert_id] if cause is Cause.REVIEWED else 0
        timer = _Timer(max(due_at, self.now), jobs_so_far, alert_id, cause, key)
        if self._latest.get((key, cause)) != timer:
            self._latest[key, cause] = timer
            heapq.heappush(self._timers, timer)

    def _fire_timer(self, timer: _Timer, now: datetime) -> Changes:
        del self._latest[timer.key, timer.cause]
        if timer.cause is Cause.RECEIVED and timer.key not in self.state.alerts:
            return Changes()
        if timer.cause is not Cause.OVERDUE:
            return self.follow_up(timer.cause, timer.key, now)
        alarm = bytes(self.state.watchdogs[timer.key].alarm or b"")
        return self.decide([Input(timer.cause, timer.key, decode_event(alarm), alarm)], now)

    def _progress_jobs(self, key: str) -> None:
        jobs = self.state.jobs[key]
        for job in jobs:
            self._progress_job(job, self.now)
        jobs[:] = [job for job in jobs if job.is_under_way or job.retry_blocked_reason]
