"""A thread's first message, as it should read now: what fires, and who has taken it on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from app.domain.channels.notice import Layout, Notice
from app.domain.channels.titles import first_few
from app.domain.messages.model import DeliveryKind, Message
from app.domain.threads import ThreadAlert


def as_messages(edit: Message, alerts: Sequence[ThreadAlert]) -> list[Message]:
    """The rows that would announce these alerts now."""
    return [
        Message(
            id=alert.id,
            channel=edit.channel,
            kind=DeliveryKind.RESOLVED if alert.resolved_at else DeliveryKind.FIRED,
            key=alert.key,
            attempts=edit.attempts,
            queued_at=edit.queued_at,
            note=alert.note if is_unattended(alert) else None,
            alert_id=alert.id,
            started_at=alert.started_at,
            resolved_at=alert.resolved_at,
            ending=alert.ending,
            event=alert.event,
            is_plain=edit.is_plain,
            recovery=alert.recovery,
        )
        for alert in alerts
    ]


def is_unattended(alert: ThreadAlert) -> bool:
    return not (alert.resolved_at or alert.acknowledged_by or alert.silence)


def with_standing(notice: Notice, alerts: Sequence[ThreadAlert], layout: Layout) -> Notice:
    firing = [alert for alert in alerts if alert.resolved_at is None]
    title = notice.title
    if firing and not any(map(is_unattended, firing)):
        is_taken = all(alert.acknowledged_by for alert in firing)
        title = f"{'Acknowledged' if is_taken else 'Silenced'} · {title}"
    lines = [*_responses(firing or alerts, layout), notice.text]
    return replace(notice, title=title, text="\n".join(lines))


def _responses(alerts: Sequence[ThreadAlert], layout: Layout) -> Iterator[str]:
    if takers := [alert.acknowledged_by for alert in alerts if alert.acknowledged_by]:
        yield f"Acknowledged by {_names(takers)}{_share(takers, alerts)}"
    if silences := [one.silence for one in alerts if one.silence and not one.resolved_at]:
        authors, until = [author for author, _ in silences], min(end for _, end in silences)
        yield f"Silenced by {_names(authors)} until {layout.moment(until)}{_share(authors, alerts)}"


def _names(names: Sequence[str]) -> str:
    return first_few(list(dict.fromkeys(names)))


def _share(some: Sequence[object], alerts: Sequence[ThreadAlert]) -> str:
    return f" ({len(some):,} of {len(alerts):,})" if len(some) < len(alerts) else ""
