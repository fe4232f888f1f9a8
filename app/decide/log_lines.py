"""Decides a log alert. Its key includes the hour, so it needs no dedup window. Caps apply."""

import math
from datetime import timedelta

from app.decide.batch import BatchDecision
from app.decide.firing import decide_firing
from app.decide.model import Input, LogLoss, Receipt, input_of
from app.domain.alerts.model import Alert, Resolution
from app.domain.events.model import FIRING, Cause, Event, LogLine, Outcome, dedup_key
from app.domain.events.severity import CRITICAL
from app.domain.sources.kinds.log import LogSource
from app.domain.sources.model import GUARDRAIL_SOURCE
from app.domain.sources.values import short_hash

MOST_REPEATS = 100
CAP_ALERT = "LogCapReached"


def log_accounts(event: Event) -> list[str]:
    """Four daily budgets: the source's, the call site's, and one for each one's cap alert."""
    assert event.ends_at is not None
    day = f"log {event.source} {(event.ends_at - timedelta(hours=1)).date()}"
    accounts = [day, f"{day} {short_hash(_call_site(event))}"]
    return accounts + [f"{account} (cap notice)" for account in accounts]


def decide_log_line(batch: BatchDecision, item: Input, line: LogLine, source: LogSource) -> Receipt:
    alert = batch.state.alerts.get(item.key)
    if alert is not None:
        if alert.repeats < MOST_REPEATS:
            batch.touch(alert)
            alert.repeats = min(alert.repeats + line.repeats, MOST_REPEATS)
            alert.last_seen_at = batch.now
        return Receipt(alert.id, Outcome.DUPLICATE)
    if closed := batch.state.resolutions.get(item.key):
        return Receipt(closed.anchor_id, Outcome.DUPLICATE)

    if line.dropped_names:
        _loss(batch, source).field_names.update(line.dropped_names)
    whole_source, site, source_notice, site_notice = log_accounts(item.event)
    caps = (
        (whole_source, source_notice, source.daily_cap, f"Source {source.name}"),
        (site, site_notice, math.ceil(source.daily_cap / 10), _call_site(item.event)[:200]),
    )
    for account, notice, cap, subject in caps:
        if batch.state.budgets[account].count >= cap:
            _loss(batch, source).alerts_over_cap += 1
            _raise_cap_alert_once(
                batch, source, notice, f"{subject} reached its cap of {cap} alerts"
            )
            # No event is recorded: the cap exists so that a flood cannot fill the disk.
            return Receipt(None, Outcome.CAPPED)

    batch.spend(whole_source)
    batch.spend(site)
    receipt = decide_firing(batch, item, source)
    alert = batch.state.alerts[item.key]
    alert.repeats, alert.expires_at = min(line.repeats, MOST_REPEATS), item.event.ends_at
    return receipt


def keep_closed_for_its_hour(batch: BatchDecision, item: Input, alert: Alert) -> None:
    """A second alert in the same hour would repeat its `log.id`, which must be unique."""
    batch.state.resolutions[item.key] = batch.changes.resolutions[item.key] = Resolution(
        key=item.key,
        received_at=batch.now,
        sender_ended_at=None,
        alert_id=alert.id,
        anchor_id=alert.id,
        # Retention counts from this.
        anchor_at=item.event.ends_at or batch.now,
    )


def _call_site(event: Event) -> str:
    """A line that does not say where it was logged is identified by its message."""
    return event.labels.get("site") or event.summary


def _loss(batch: BatchDecision, source: LogSource) -> LogLoss:
    return batch.changes.log_losses.setdefault(source.name, LogLoss())


def _raise_cap_alert_once(
    batch: BatchDecision, source: LogSource, notice: str, what_happened: str
) -> None:
    if batch.state.budgets[notice].count:
        return
    batch.spend(notice)
    event = Event(
        source=GUARDRAIL_SOURCE,
        kind="daily-cap",
        name=CAP_ALERT,
        status=FIRING,
        severity=CRITICAL,
        fingerprint=notice,
        summary=f"{what_happened}. Until midnight UTC, further alerts are counted but not sent.",
        labels={"log_source": source.name},
        one_shot=True,
    )
    batch.raised.append(input_of(Cause.RECEIVED, dedup_key(event), event))
    _loss(batch, source).has_reached_cap = True
