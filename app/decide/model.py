"""What goes into `decide`, and what comes out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from app.base.redaction import Redactor
from app.domain.alerts.flapping import FlapState
from app.domain.alerts.holding import RunNews
from app.domain.alerts.model import Alert, Resolution, Watchdog
from app.domain.alerts.paging import FiredStep
from app.domain.alerts.series import Series
from app.domain.events.cleaning import clean
from app.domain.events.model import RESOLVED, Cause, Event, Outcome, dedup_key, encode_event
from app.domain.events.raw import RawBody
from app.domain.jobs.model import JobSummary, NewJob
from app.domain.messages.model import NewDelivery
from app.domain.messages.people import Unreached
from app.domain.policies.inhibitors import Inhibitors
from app.domain.policies.silence import Silence, SilenceSet
from app.domain.rules.decision import Decision
from app.domain.rules.guardrails import Budget, Fire
from app.domain.rules.ruleset import Match, RuleSet


class Input(msgspec.Struct, gc=False):
    cause: Cause
    key: str
    event: Event
    # The event as JSON.
    body: bytes
    raw: RawBody | None = None
    # Set when a person or a sweep acts on an alert.
    alert_id: int | None = None
    by: str = ""
    note: str = ""
    # The page that failed, if that is the cause.
    unreached: Unreached | None = None
    # What a run reports, if that is the cause.
    run_news: RunNews | None = None
    # True if it has just arrived, and False in a backtest.
    is_fresh: bool = False
    # Its sender has sent this resolve before.
    is_repeat: bool = False
    _matched: tuple[RuleSet, list[Match]] | None = None
    _silences: tuple[SilenceSet, list[Silence]] | None = None

    def matches(self, rules: RuleSet) -> list[Match]:
        """Evaluated only once, so that loading and deciding see the same matches."""
        if self._matched is None or self._matched[0] is not rules:
            self._matched = (rules, rules.matching(self.event))
        return self._matched[1]

    def silences(self, among: SilenceSet) -> list[Silence]:
        """The silences that match, whether or not they are active now."""
        if self._silences is None or self._silences[0] is not among:
            self._silences = (among, among.matching(self.event))
        return self._silences[1]


def input_of(cause: Cause, key: str, event: Event, **more: Any) -> Input:
    return Input(cause, key, event, encode_event(event), **more)


def as_resolved(item: Input) -> Input:
    event = replace(item.event, status=RESOLVED)
    return replace(item, event=event, body=encode_event(event))


def received(
    events: Sequence[Event], redactor: Redactor, raw: RawBody | None = None
) -> Iterator[Input]:
    # The key comes from the original, so that redacting or truncating cannot merge two alerts.
    for original, (event, body) in zip(events, clean(events, redactor), strict=True):
        yield Input(Cause.RECEIVED, dedup_key(original), event, body, raw, is_fresh=True)


class Receipt(msgspec.Struct, gc=False):
    # None only for a log line over its cap, which is counted instead.
    id: int | None
    outcome: Outcome


class EventRow(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    id: int
    received_at: datetime
    source: str
    key: str
    cause: Cause
    outcome: Outcome
    reason: str
    revision: int
    alert_id: int | None = None
    anchor_id: int | None = None
    raw_id: str | None = None
    # None if the event never reached the rules.
    decisions: list[Decision] | None = None
    has_rule_error: bool = False
    fired_steps: list[FiredStep] | None = None


@dataclass
class Ids:
    """Ids for new rows. When the reserved ones run out, it gives provisional ones.

    A decision that took provisional ids must not be stored. The caller reserves as many as were
    `missing`, and decides again.
    """

    reserved: Sequence[int] = ()
    # Above every real id, so that both decisions see the same order.
    first_provisional: int = 2**62
    taken: int = 0

    def __next__(self) -> int:
        position = self.taken
        self.taken += 1
        if position < len(self.reserved):
            return self.reserved[position]
        return self.first_provisional + position - len(self.reserved)

    @property
    def missing(self) -> int:
        return max(self.taken - len(self.reserved), 0)


@dataclass
class State:
    """What is known about the keys in a batch, as plain data. `decide` updates it in place."""

    event_ids: Ids = field(default_factory=Ids)
    job_ids: Ids = field(default_factory=Ids)
    # Open alerts, by key.
    alerts: dict[str, Alert] = field(default_factory=dict)
    resolutions: dict[str, Resolution] = field(default_factory=dict)
    watchdogs: dict[str, Watchdog] = field(default_factory=dict)
    flaps: dict[str, FlapState] = field(default_factory=dict)
    # The recent series of the keys that Prometheus posts. `interpret_posts` updates them.
    series: dict[str, list[Series]] = field(default_factory=dict)
    # By account: those that `accounts_needed` names.
    budgets: dict[str, Budget] = field(default_factory=dict)
    # By their alert's key.
    jobs: dict[str, list[JobSummary]] = field(default_factory=dict)
    inhibitors: Inhibitors = field(default_factory=Inhibitors)
    # By silence, how many events it has silenced so far.
    silenced_counts: Counter[int] = field(default_factory=Counter)


@dataclass
class LogLoss:
    """What a log source dropped."""

    alerts_over_cap: int = 0
    field_names: set[str] = field(default_factory=set)
    has_reached_cap: bool = False


@dataclass
class Changes:
    # One for each input. None if the input no longer applied.
    receipts: list[Receipt | None] = field(default_factory=list)
    events: list[EventRow] = field(default_factory=list)
    # Each event's JSON, by id, in the order of `events`. Empty for an exact duplicate.
    bodies: dict[int, bytes] = field(default_factory=dict)
    raw_bodies: dict[str, RawBody] = field(default_factory=dict)
    opened: dict[int, Alert] = field(default_factory=dict)
    changed: dict[int, Alert] = field(default_factory=dict)
    # Their senders repeated them. Unless they have also changed, only a sighting is written.
    repeated: dict[int, Alert] = field(default_factory=dict)
    resolutions: dict[str, Resolution] = field(default_factory=dict)
    watchdogs: dict[str, Watchdog] = field(default_factory=dict)
    flaps: dict[str, FlapState] = field(default_factory=dict)
    # By alert, all the inhibition keys that it now has, each with the inhibition's name.
    inhibition_keys: dict[int, dict[str, str]] = field(default_factory=dict)
    # By alert, all the silences that now match it.
    matching_silences: dict[int, list[int]] = field(default_factory=dict)
    fires: list[Fire] = field(default_factory=list)
    jobs: list[NewJob] = field(default_factory=list)
    # Job ids, by the reason.
    cancelled_jobs: dict[str, list[int]] = field(default_factory=dict)
    log_losses: dict[str, LogLoss] = field(default_factory=dict)
    deliveries: list[NewDelivery] = field(default_factory=list)
    # The alerts whose held pages go now, and those that ended while their pages were held.
    released: list[int] = field(default_factory=list)
    never_paged: list[int] = field(default_factory=list)
    # By silence, how many more events it silenced.
    silenced_counts: Counter[int] = field(default_factory=Counter)
