"""Monitors of what senders post, and of rules that fail on it."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, and_, exists, select, true

from app.domain.alerts.series import VALIDITY, Series
from app.domain.events.model import FIRING, Cause, Event, Outcome, event_from
from app.domain.expressions.syntax import BadExpression
from app.domain.sources.model import Source
from app.domain.watches.monitor import Monitor, Observation, Reading
from app.pipeline.sightings import unpack_series
from app.store.rows import StoredDecision, StoredEventRow
from app.store.tables.alerts import alerts, sightings
from app.store.tables.events import events
from app.watch.monitors.facts import DatabaseFacts, in_words

RECENT = timedelta(minutes=15)
# Stands for "every event" when a rule cannot run at all.
MOST_COUNTED = 1000
SAMPLES_PER_SOURCE = 10
# Prometheus repeats a resolve for no longer than this.
OLDEST_RESOLVE = timedelta(minutes=20)


def refused_posts(facts: DatabaseFacts) -> Reading:
    refused = _recent(facts, MOST_COUNTED, events.c.outcome == Outcome.REFUSED)
    latest = {row.source: row.reason for row in reversed(refused)}
    return Reading(
        [
            Observation(source, count, f"{count} posts to {source} were refused: {latest[source]}")
            for source, count in Counter(row.source for row in refused).items()
        ]
    )


def erroring_rules(facts: DatabaseFacts) -> Reading:
    recorded = [row.decisions for row in _recent(facts, MOST_COUNTED, events.c.has_rule_error)]
    errors = [
        (decision["rule"], decision["error"])
        for decisions in (*recorded, *_older_errors_that_resends_repeat(facts))
        for decision in decisions or []
        if decision["error"]
    ]
    counts, latest = Counter(rule for rule, _ in errors), dict(reversed(errors))
    observations = []
    for rule in facts.config.rules.in_order:
        if rule.enabled and isinstance(rule.compiled, BadExpression):
            summary = f"Rule {rule.name} no longer compiles, and is left out: {rule.compiled}"
            observations.append(Observation(rule.name, MOST_COUNTED, summary))
        elif count := counts[rule.name]:
            summary = f"Rule {rule.name} errored on {count} events: {latest[rule.name]}."
            observations.append(Observation(rule.name, count, summary))
    return Reading(observations)


def wrong_clocks(facts: DatabaseFacts) -> Reading:
    observations = []
    for source in facts.config.sources.values():
        rows = _recent(facts, SAMPLES_PER_SOURCE, events.c.source == source.name)
        received = [row for row in rows if row.cause == Cause.RECEIVED and row.body]
        skews = [_skew(source, event_from(row.body), row.received_at) for row in received]
        if source.resends:
            skews += [_skew_of_series(one) for one in _resent_series(facts, source)]
        if skew := max(skews, key=abs, default=timedelta()).total_seconds():
            side = "ahead of" if skew > 0 else "behind"
            summary = f"The clock of {source.name} is {in_words(abs(skew))} {side} Tocsin's."
            observations.append(Observation(source.name, round(abs(skew), 1), summary))
    return Reading(observations)


def _skew(source: Source, event: Event, received_at: datetime) -> timedelta:
    """The clock error that the event proves. No alert can start in the future."""
    if event.valid_until and event.ends_at and event.ends_at <= received_at:
        return event.ends_at - VALIDITY - received_at
    moment = event.starts_at if event.status == FIRING else event.ends_at
    if moment is None:
        return timedelta()
    offset = moment - received_at
    is_too_old = source.resends and event.status != FIRING and -offset > OLDEST_RESOLVE
    return offset if offset > timedelta() or event.is_state_change or is_too_old else timedelta()


def _skew_of_series(series: Series) -> timedelta:
    """The same proofs as in `_skew`, for a firing that left no event."""
    if series.ends_at and series.ends_at <= series.received_at:
        return series.ends_at - VALIDITY - series.received_at
    if series.starts_at and series.starts_at > series.received_at:
        return series.starts_at - series.received_at
    return timedelta()


def _resent_series(facts: DatabaseFacts, source: Source) -> list[Series]:
    """A sample of the source's firing series."""
    its_source = select(alerts.c.source).where(alerts.c.id == sightings.c.alert_id)
    query = select(sightings.c.series).where(
        _is_being_resent(facts), its_source.scalar_subquery() == source.name
    )
    return [
        series
        for packed in facts.work.execute(query.limit(SAMPLES_PER_SOURCE)).scalars()
        for series in unpack_series(packed)
        if series.is_live(facts.now)
    ]


def _older_errors_that_resends_repeat(
    facts: DatabaseFacts,
) -> Sequence[list[StoredDecision] | None]:
    """A resend that meets the same error leaves no event, so its alert's last decisions count."""
    if not facts.work.execute(select(exists().where(events.c.has_rule_error))).scalar():
        return []
    last_id = select(alerts.c.anchor_id).where(alerts.c.id == sightings.c.alert_id)
    decisions = select(events.c.decisions).where(
        events.c.id == last_id.correlate(sightings).scalar_subquery(),
        events.c.has_rule_error,
        events.c.received_at <= facts.now - RECENT,
    )
    # OFFSET keeps it a lookup for each alert, whatever the statistics say.
    found = decisions.correlate(sightings).offset(0).lateral()
    query = select(found).select_from(sightings.join(found, true())).where(_is_being_resent(facts))
    return facts.work.execute(query.limit(MOST_COUNTED)).scalars().all()


def _is_being_resent(facts: DatabaseFacts) -> ColumnElement[bool]:
    return and_(sightings.c.series.is_not(None), sightings.c.last_seen_at > facts.now - RECENT)


def _recent(
    facts: DatabaseFacts, limit: int, condition: ColumnElement[bool]
) -> Sequence[StoredEventRow]:
    newest = select(events).where(condition).order_by(events.c.id.desc()).limit(limit).subquery()
    recent = select(newest).where(newest.c.received_at > facts.now - RECENT)
    return facts.work.execute(recent.order_by(newest.c.id.desc())).all()


MONITORS = [
    Monitor(
        "source-refused",
        "Posts to a source were refused in the last 15 minutes.",
        refused_posts,
        "posts",
        threshold=3,
        duration=timedelta(minutes=1),
    ),
    Monitor(
        "rule-erroring",
        "A rule errored in the last 15 minutes, or no longer compiles.",
        erroring_rules,
        "events",
        threshold=5,
        duration=timedelta(minutes=1),
    ),
    Monitor(
        "sender-clock-off",
        "The times in a source's recent posts show that its clock is wrong.",
        wrong_clocks,
        "seconds",
        threshold=120,
        duration=timedelta(minutes=1),
    ),
]
