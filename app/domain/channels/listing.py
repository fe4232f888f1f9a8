"""The alerts of one message: what they share, once, then a line each for what differs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from app.base.durations import format_duration
from app.domain.alerts.subject import subject_of
from app.domain.channels.news import shared_value
from app.domain.channels.text import short, truncated
from app.domain.channels.titles import status_of
from app.domain.events.model import Event
from app.domain.events.severity import RANK
from app.domain.messages.model import Message

MOST_LABELS = 12
MOST_LABELS_IN_LINE = 4
LONGEST_LINE = 160

# The title shows these, or they mean little to a person. They may still tell two alerts apart.
_UNSHOWN_LABELS = {
    "alertname",
    "severity",
    "host",
    "instance",
    "peer_ip",
    "peer_netgroup",
    "uid",
    "prometheus_replica",
}


def shared_text(messages: Sequence[Message], *, is_past: bool) -> Iterator[str]:
    events = [message.about for message in messages]
    summary = shared_value("summary", events) or ""
    description = shared_value("annotations.description", events) or ""
    texts = [truncated(text, 600) for text in dict.fromkeys((summary, description)) if text]
    if texts and is_past:
        texts[0] = f"Was: {texts[0]}"
    yield from texts


def shared_labels(messages: Sequence[Message]) -> str:
    shared = shared_of([message.about.labels for message in messages])
    pairs = _pairs(shared, (name for name in shared if name not in _UNSHOWN_LABELS))
    return ", ".join([*pairs[:MOST_LABELS], *_more(len(pairs) - MOST_LABELS)])


def alert_lines(
    messages: Sequence[Message], most: int, *, shows_status: bool, shows_name: bool
) -> Iterator[str]:
    events = [message.about for message in messages]
    shows_summary = shared_value("summary", events) is None
    unshown = _UNSHOWN_LABELS | shared_of([event.labels for event in events]).keys()
    alike = defaultdict(list)
    for message in sorted(messages[:most], key=_reading_order):
        event, subject = message.about, subject_of(message.about)
        parts = (
            _status_and_duration(message) if shows_status else "",
            short(event.name, 40) if shows_name or not subject else "",
            subject,
            _summary_of(message) if shows_summary else "",
            _own_labels(event, subject, unshown),
        )
        line = " · ".join(filter(None, parts))
        alike[truncated(line, LONGEST_LINE)].append(message)
    for line, its_messages in alike.items():
        for difference in _told_apart(its_messages):
            yield f"• {' · '.join(filter(None, (line, difference)))}"
    yield from _more(len(messages) - most)


def duration_of(message: Message, since: datetime | None) -> timedelta | None:
    """None unless the message is a resolve. To its reader, a run of flaps was one alert."""
    since = message.flapping_since or since
    if not message.is_resolved or message.resolved_at is None or since is None:
        return None
    return timedelta(seconds=round((message.resolved_at - since).total_seconds()))


def _reading_order(message: Message) -> tuple[bool, int, str, str]:
    event = message.about
    return message.is_resolved, -RANK[event.severity], event.name, subject_of(event)


def _status_and_duration(message: Message) -> str:
    if (lasted := duration_of(message, message.started_at)) is not None:
        return f"Resolved after {format_duration(lasted)}"
    return status_of(message)


def _summary_of(message: Message) -> str:
    summary = short(message.about.summary, 100)
    if not message.is_resolved:
        return summary
    return short(message.recovery or "", 100) or (summary and f"Was: {summary}")


def _own_labels(event: Event, subject: str, unshown: set[str]) -> str:
    in_subject = {subject, *subject.split(), *subject.split("/")}
    differing = [
        name
        for name, value in event.labels.items()
        if name not in unshown and value not in in_subject
    ]
    return ", ".join(_pairs(event.labels, differing[:MOST_LABELS_IN_LINE]))


def _told_apart(messages: Sequence[Message]) -> list[str]:
    """For alerts whose lines are the same, what to add to each."""
    if len(messages) == 1:
        return [""]
    fields = [
        {**one.about.labels, "instance": one.about.instance, "source": one.about.source}
        for one in messages
    ]
    shared = shared_of(fields)
    additions = [
        ", ".join(_pairs(own, [name for name in own if name not in shared][:MOST_LABELS_IN_LINE]))
        for own in fields
    ]
    if len(set(additions)) == len(messages):
        return additions
    return [f"alert {one.alert_id}" for one in messages]


def shared_of(maps: Sequence[Mapping[str, str]]) -> dict[str, str]:
    first, *others = maps
    return {
        name: value
        for name, value in first.items()
        if all(other.get(name) == value for other in others)
    }


def _pairs(values: Mapping[str, str], names: Iterable[str]) -> list[str]:
    return [f"{short(name, 30)}={short(values[name], 60)}" for name in names]


def _more(count: int) -> list[str]:
    return [f"and {count:,} more"] if count > 0 else []
