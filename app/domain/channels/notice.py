"""The default message for people: what, where, since when, and where to look."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from app.base.durations import format_duration
from app.domain.alerts.model import Ending, alert_url, alerts_url
from app.domain.channels.text import one_line, printable, truncated, web_link
from app.domain.events.model import Event
from app.domain.events.severity import RANK, WARNING
from app.domain.messages.model import ApprovalNotice, DeliveryKind, Message

MOST_LABELS = 12
MOST_NAMES_IN_SUMMARY = 20

_LABELS_SHOWN_ELSEWHERE = {"alertname", "severity", "host", "instance", "peer_ip", "peer_netgroup"}
_ENDINGS = {
    Ending.CLOSED: "Closed by hand",
    Ending.EXPIRED: "Expired",
    Ending.SUPERSEDED: "Replaced by a new episode",
}


@dataclass(frozen=True)
class Notice:
    """Plain text. Each kind of channel escapes it, and cuts it to its own limits."""

    # One line.
    title: str
    text: str
    # By label. The one that leads to Tocsin is first.
    links: dict[str, str]
    severity: str
    is_resolved: bool = False
    # Set after the service refused the full message. Only the required fields are sent.
    is_plain: bool = False

    @property
    def link_lines(self) -> str:
        return "\n".join(f"{label}: {url}" for label, url in self.links.items())

    @property
    def markdown_links(self) -> str:
        return " · ".join(f"[{label}]({url})" for label, url in self.links.items())


def latest_per_alert(messages: Sequence[Message]) -> list[Message]:
    """Each alert's latest message: firing before resolved, and the most severe first."""
    latest = {message.alert_id: message for message in messages}.values()
    return sorted(latest, key=lambda one: (one.is_resolved, -RANK[one.about.severity], one.id))


def approval_notice(approval: ApprovalNotice, link: str) -> Notice:
    waiting = "A job is" if approval.pending == 1 else f"{approval.pending} jobs are"
    text = f"This one expires at {_moment(approval.expires_at)}."
    return Notice(f"{waiting} waiting for approval", text, {"Decide": link}, WARNING)


def default_notice(messages: Sequence[Message], public_url: str, most_listed: int) -> Notice:
    first = messages[0]
    if len(messages) == 1:
        title, lines = _title_of_one(first), list(_lines_about_one(first))
        links = {"Alert": alert_url(public_url, first.alert_id)}
    else:
        title, lines = _title_of_many(messages), list(_lines_about_many(messages, most_listed))
        links = {"Alerts": alerts_url(public_url)}
    notes = dict.fromkeys(message.note for message in messages if message.note)
    return Notice(
        title=title,
        text=printable("\n".join([*list(notes)[:3], *filter(None, lines)])),
        links={**links, **senders_links(first.about)},
        severity=first.about.severity,
        is_resolved=first.is_resolved,
    )


def summary_notice(messages: Sequence[Message], public_url: str) -> Notice:
    """One message of counts, in place of the messages that exceed the rate limit."""
    by_status = Counter(_status_of(message).lower() for message in messages)
    tally = ", ".join(f"{count:,} {status}" for status, count in by_status.items())
    by_name = Counter((_status_of(message), message.about.name) for message in messages)
    standings = list(dict.fromkeys(status for status, _ in by_name))
    worst_first = sorted(by_name.items(), key=lambda one: (standings.index(one[0][0]), -one[1]))
    lines = [
        f"• {status} · {_short(name, 60)}: {count:,}"
        for (status, name), count in worst_first[:MOST_NAMES_IN_SUMMARY]
    ]
    if rest := worst_first[MOST_NAMES_IN_SUMMARY:]:
        lines.append(f"and {sum(count for _, count in rest):,} more, under {len(rest):,} names")
    return Notice(
        title=f"Summary: {len(messages):,} more alert{'s' if len(messages) > 1 else ''} ({tally})",
        text="\n".join(["Too many to send one by one within this channel's rate limit.", *lines]),
        links={"Alerts": alerts_url(public_url)},
        severity=messages[0].about.severity,
        is_resolved=messages[0].is_resolved,
    )


def plain_notice(notice: Notice) -> Notice:
    """Only the title and Tocsin's own address, with nothing that a service could object to."""
    title = notice.title.encode("ascii", "replace").decode()
    address = next(iter(notice.links.values()))
    return replace(notice, title=title[:100], text=address, links={}, is_plain=True)


def senders_links(event: Event) -> dict[str, str]:
    runbook = event.annotations.get("runbook_url") or event.annotations.get("runbook", "")
    links = {"Runbook": web_link(runbook), "Source": web_link(event.url)}
    return {label: url for label, url in links.items() if url}


def _title_of_one(message: Message) -> str:
    event = message.about
    where = f" on {_short(event.place, 60)}" if event.place else ""
    return f"{_status_of(message)}: {_short(event.name, 100)}{where}"


def _title_of_many(messages: Sequence[Message]) -> str:
    names = {message.about.name for message in messages}
    what = _short(messages[0].about.name, 80)
    if len(names) > 1:
        what += f" and {len(names) - 1} more"
    counts = Counter("resolved" if message.is_resolved else "firing" for message in messages)
    tally = ", ".join(f"{count:,} {state}" for state, count in counts.items())
    return f"{_status_of(messages[0])}: {what} ({tally})"


def _status_of(message: Message) -> str:
    if message.is_resolved:
        return "Resolved"
    severity = message.about.severity
    return f"Still {severity}" if message.kind is DeliveryKind.REMINDER else severity.capitalize()


def _lines_about_one(message: Message) -> Iterator[str]:
    event = message.about
    yield truncated(event.summary, 600)
    if (description := event.annotations.get("description", "")) != event.summary:
        yield truncated(description, 600)
    if event.value is not None and event.threshold is not None:
        yield f"Value {event.value:g}, threshold {event.threshold:g}"
    if event.log is not None and (message.repeats or 0) > 1:
        yield f"Logged {message.repeats} times this hour"
    if message.started_at is not None:
        yield f"{_period(message, message.started_at)} · source {event.source}"
    labels = [pair for pair in event.labels.items() if pair[0] not in _LABELS_SHOWN_ELSEWHERE]
    shown = [f"{_short(name, 30)}={_short(value, 60)}" for name, value in labels[:MOST_LABELS]]
    yield ", ".join(shown + _more(len(labels) - len(shown)))


def _lines_about_many(messages: Sequence[Message], most_listed: int) -> Iterator[str]:
    if starts := [message.started_at for message in messages if message.started_at]:
        yield f"Since {_moment(min(starts))}"
    has_one_name = len({message.about.name for message in messages}) == 1
    has_one_status = len(set(map(_status_of, messages))) == 1
    for message in messages[:most_listed]:
        event = message.about
        status = "" if has_one_status else _status_of(message)
        name = "" if has_one_name and event.place else _short(event.name, 40)
        parts = (status, name, _short(event.place, 40), _short(event.summary, 100))
        yield f"• {' · '.join(filter(None, parts))}"
    yield from _more(len(messages) - most_listed)


def _period(message: Message, started_at: datetime) -> str:
    if not message.is_resolved or message.resolved_at is None:
        return f"Since {_moment(started_at)}"
    lasted = timedelta(seconds=round((message.resolved_at - started_at).total_seconds()))
    ending = _ENDINGS.get(message.ending or Ending.RESOLVED, "Ended")
    return f"{ending} at {_moment(message.resolved_at)}, after {format_duration(lasted)}"


def _more(count: int) -> list[str]:
    return [f"and {count:,} more"] if count > 0 else []


def _short(text: str, limit: int) -> str:
    return truncated(one_line(text[: 4 * limit]), limit)


def _moment(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"
