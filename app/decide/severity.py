"""Decides what a firing's severity means for an open alert: is it news, and to whom?"""

from app.decide.batch import BatchDecision
from app.domain.alerts.flapping import FlapState, is_flapping, keeps_returning, peak_after
from app.domain.alerts.model import NOT_NOTIFIED, Alert
from app.domain.events.severity import RANK


def take_severity(
    batch: BatchDecision, alert: Alert, severity: str, *, repeats_notify: bool
) -> None:
    """A channel is then sent the alert if its rank in the alert is below that of the severity."""
    before, rank, now = RANK[alert.severity], RANK[severity], batch.now
    was_returning = keeps_returning(alert.peak, now)
    alert.severity, alert.peak = severity, peak_after(alert.peak, before, rank, now)
    is_returning = keeps_returning(alert.peak, now)
    is_known = was_returning and is_returning
    if is_returning and rank != before:
        flaps = batch.state.flaps.get(alert.key) or FlapState(key=alert.key, ended_at=now)
        flaps.note_flap(alert, now, at_least_until=alert.flapping_until)
        batch.touch_flaps(flaps)
    if rank > before and alert.acknowledged_at is not None and not is_known:
        alert.end_acknowledgement()

    # After a fall in severity, the next rise is sent again.
    ceiling = NOT_NOTIFIED if repeats_notify else min(before, rank)
    sent = alert.notified_rank_by_channel
    ranks = alert.notified_rank_by_channel = _capped(sent, ceiling)
    alert.acted_rank_by_rule = _capped(alert.acted_rank_by_rule, ceiling)
    if not is_flapping(alert.flapping_until, now):
        return
    for name in batch.read_by_people(sent):
        if is_known:
            ranks[name] = sent[name]
        elif is_returning:
            # It has just begun to flap, which they are told once.
            ranks[name] = NOT_NOTIFIED
        else:
            # Those who were told that it flaps get no repeats.
            ranks[name] = min(sent[name], before, rank)


def _capped(ranks: dict[str, int], ceiling: int) -> dict[str, int]:
    return {name: min(rank, ceiling) for name, rank in ranks.items()}
