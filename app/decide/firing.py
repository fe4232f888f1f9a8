"""Decides a firing event: is it stale, new, silenced, inhibited, a duplicate, or to be sent?"""

from datetime import datetime

from app.decide.batch import BatchDecision
from app.decide.flapping import release_overdue_resolve
from app.decide.inhibiting import inhibitor_of, record_inhibited
from app.decide.model import Input, Receipt
from app.decide.notifying import announce, record_announcement
from app.decide.resends import (
    body_digest,
    inhibited_by,
    is_already_recorded,
    silenced_by,
    stored_form,
    verdicts_of,
)
from app.decide.severity import take_severity
from app.decide.stale_firings import (
    NO_RESOLVE_FOLLOWED,
    STALE_FIRING,
    drop_stale_firing,
    hold_stale_firing,
)
from app.domain.alerts import episodes
from app.domain.alerts.model import (
    NOT_NOTIFIED,
    ONE_SHOT_LASTS,
    RESENT_ALERT_LASTS,
    Alert,
    Ending,
    Resolution,
    is_acknowledged,
)
from app.domain.alerts.paging import Paging
from app.domain.config.snapshot import Config
from app.domain.events.model import Cause, Event, Outcome
from app.domain.events.severity import RANK
from app.domain.sources.model import Source


def decide_firing(batch: BatchDecision, item: Input, source: Source) -> Receipt:
    event, now = item.event, batch.now
    resolution = batch.state.resolutions.get(item.key)
    alert = batch.state.alerts.get(item.key)
    if resolution is not None and (stale := _check_last_resolve(batch, item, resolution, alert)):
        return stale

    if alert is None:
        release_overdue_resolve(batch, item)
        alert = batch.open(item)
    elif _starts_new_episode(event, alert, source, now):
        alert = _supersede(batch, item, alert, source)
    else:
        return _decide_repeat(batch, item, alert, source)
    alert.expires_at = _expiry(item, source, now)
    return _decide_fully(batch, item, alert, source)


def _decide_repeat(batch: BatchDecision, item: Input, alert: Alert, source: Source) -> Receipt:
    batch.count_repeat(alert)
    alert.expires_at = _expiry(item, source, batch.now)
    anchor_id = _duplicated_event_id(batch.config, item.event, alert, source, batch.now)
    if anchor_id is not None:
        return _decide_duplicate(batch, item, alert, source, anchor_id)
    before = stored_form(alert)
    take_severity(batch, alert, item.event.severity, repeats_notify=source.repeats_notify)
    alert.name, alert.host = item.event.name, item.event.host
    batch.update_body(alert, item)
    batch.note_matches(alert, item)
    receipt = _decide_fully(batch, item, alert, source)
    if stored_form(alert) != before:
        batch.touch(alert)
    return receipt


def _decide_fully(batch: BatchDecision, item: Input, alert: Alert, source: Source) -> Receipt:
    last_id = alert.anchor_id
    # A silenced or inhibited event starts no dedup window, unless resends come every minute.
    alert.anchor_at = batch.now if source.resends else None

    # Silence comes first, so that a silenced alert spends no budget.
    if silence := batch.silence_over(item):
        batch.schedule_recheck(alert, silence.expires_at)
        finding = silenced_by(silence, alert)
        if last_id and is_already_recorded(item, alert, source, finding):
            batch.count_silenced(silence)
            return Receipt(last_id, Outcome.SILENCED)
        alert.anchor_id = batch.event_id
        batch.note_finding(alert, item, finding)
        return batch.record_silenced(item, silence, alert.id)

    if inhibitor := inhibitor_of(batch, item.event, alert):
        batch.recheck_after_inhibitor(alert, inhibitor)
        finding = inhibited_by(inhibitor)
        if last_id and is_already_recorded(item, alert, source, finding):
            return Receipt(last_id, Outcome.INHIBITED)
        alert.anchor_id = batch.event_id
        batch.note_finding(alert, item, finding)
        return record_inhibited(batch, item, alert, inhibitor)

    announcement = announce(batch, item, alert)
    if last_id and not announcement.has_done_something:
        finding = verdicts_of(announcement.decisions)
        if is_already_recorded(item, alert, source, finding):
            return Receipt(last_id, announcement.outcome)
    return record_announcement(batch, item, alert, announcement)


def _decide_duplicate(
    batch: BatchDecision, item: Input, alert: Alert, source: Source, anchor_id: int
) -> Receipt:
    if silence := batch.silence_over(item):
        finding = silenced_by(silence, alert)
        if is_already_recorded(item, alert, source, finding):
            return Receipt(anchor_id, Outcome.SILENCED)
        batch.note_finding(alert, item, finding)
        return batch.record_silenced(item, silence, alert.id)

    if inhibitor := inhibitor_of(batch, item.event, alert):
        finding = inhibited_by(inhibitor)
        if alert.inhibited_by is not None and is_already_recorded(item, alert, source, finding):
            return Receipt(anchor_id, Outcome.INHIBITED)
        batch.touch(alert)
        batch.recheck_after_inhibitor(alert, inhibitor)
        batch.note_finding(alert, item, finding)
        return record_inhibited(batch, item, alert, inhibitor)

    # A duplicate resend gets no row, so its body need not be compared.
    omit_body = source.resends or alert.digest == body_digest(item, source)
    return batch.record_duplicate(item, source, anchor_id, alert.id, omit_body=omit_body)


def decide_stale_firing_again(batch: BatchDecision, item: Input, source: Source) -> Receipt | None:
    """Returns None if a resolve or another firing has arrived since it was held."""
    resolution = batch.state.resolutions.get(item.key)
    if resolution is None or resolution.recheck_at is None or batch.now < resolution.recheck_at:
        return None
    remark = f"{NO_RESOLVE_FOLLOWED} {resolution.stale_event_id}"
    receipt = decide_firing(batch, item, source)
    row = batch.changes.events[-1]
    row.reason = f"{remark}; {row.reason}"
    return receipt


def _check_last_resolve(
    batch: BatchDecision, item: Input, resolution: Resolution, alert: Alert | None
) -> Receipt | None:
    """Returns a receipt if the firing is stale."""
    if resolution.alert_id is None and item.event.valid_until is not None:
        # The last "resolve" was really a firing. We did not yet know that its sender's clock
        # is behind.
        resolution.sender_ended_at = None
        batch.changes.resolutions[item.key] = resolution
    if not episodes.is_stale_firing(item.event, resolution, batch.now):
        drop_stale_firing(batch, resolution)
        return None
    if alert is None:
        return hold_stale_firing(batch, item, resolution)
    return batch.record(item, Outcome.STALE, STALE_FIRING, resolution.alert_id)


def is_duplicate(config: Config, event: Event, alert: Alert, source: Source, now: datetime) -> bool:
    """Whether the firing only repeats the open alert, and so reaches no rule."""
    is_repeat = _duplicated_event_id(config, event, alert, source, now) is not None
    return is_repeat and not _starts_new_episode(event, alert, source, now)


def _duplicated_event_id(
    config: Config, event: Event, alert: Alert, source: Source, now: datetime
) -> int | None:
    if source.resends and alert.recheck_at is not None:
        is_recheck_due = alert.recheck_at <= now or alert.recheck_revision != config.revision
        if is_recheck_due:
            return None
    is_in_window = episodes.is_duplicate_firing(event, alert, source.dedup_window, now)
    return alert.anchor_id if is_in_window else None


def _starts_new_episode(event: Event, alert: Alert, source: Source, now: datetime) -> bool:
    if source.repeats_state_changes and is_acknowledged(alert.acknowledged_at, now):
        # It may be the same outage, and someone is working on that.
        return False
    return episodes.starts_new_episode(event, alert, source.dedup_window, now)


def _supersede(batch: BatchDecision, item: Input, old: Alert, source: Source) -> Alert:
    """Replace an alert whose resolve was lost. Its incidents stay open until the new one ends."""
    batch.end(old, Ending.SUPERSEDED, episodes.clamped(item.event.starts_at, batch.now))
    if source.repeats_state_changes:
        # It may be one long outage, which must not look like flapping.
        batch.forget_flaps(item.key)
    new = batch.open(item)
    new.supersedes, new.groups = old.id, old.groups
    if old.paging is not None and new.paging is None:
        new.paging = Paging(rank=RANK[new.severity], told=list(old.paging.told))
    for name in old.notified_rank_by_channel:
        new.notified_rank_by_channel.setdefault(name, NOT_NOTIFIED)
    return new


def _expiry(item: Input, source: Source, now: datetime) -> datetime | None:
    if item.cause is Cause.OVERDUE:
        # Only the watchdog's return, or a person, ends its alarm.
        return None
    if item.event.one_shot:
        return now + ONE_SHOT_LASTS
    if source.resends:
        end = item.event.valid_until or item.event.ends_at
        return end or now + (source.resolve_after or RESENT_ALERT_LASTS)
    return None if source.resolve_after is None else now + source.resolve_after
