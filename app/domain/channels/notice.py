"""The default messages for people: what, where, since when, and where to look."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from urllib.parse import quote
from zoneinfo import ZoneInfo

from app.base.durations import format_duration
from app.domain.alerts.model import Ending, alert_url, alerts_url
from app.domain.channels.listing import alert_lines, duration_of, shared_labels, shared_text
from app.domain.channels.news import NAMESPACE, News, latest_per_alert, shared_value
from app.domain.channels.text import LONGEST_LINK, printable, short, truncated, web_link
from app.domain.channels.titles import status_of, status_of_group, title_of, topic_of
from app.domain.events.model import Event
from app.domain.events.severity import INFO, WARNING
from app.domain.messages.model import ApprovalNotice, DeliveryKind, Message
from app.domain.policies.matcher_notation import write_equalities

MOST_NOTES = 3
MOST_COUNTS = 6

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
    # Nothing that it is about fires any more.
    is_resolved: bool = False
    # It tells only of recoveries, though other alerts of its group may still fire.
    is_calm: bool = False
    # Set after the service refused the full message. Only the required fields are sent.
    is_plain: bool = False

    @property
    def link_lines(self) -> str:
        return "\n".join(f"{label}: {url}" for label, url in self.links.items())

    @property
    def markdown_links(self) -> str:
        return " · ".join(f"[{label}]({url})" for label, url in self.links.items())


@dataclass(frozen=True)
class Layout:
    """What differs between the messages of two channels."""

    public_url: str
    zone: ZoneInfo
    # How many alerts of a group get a line.
    most_listed: int

    def moment(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.zone):%Y-%m-%d %H:%M %Z}"

    def link_to_alerts(self, values: Mapping[str, str]) -> dict[str, str]:
        """The console's list of the alerts with these values, given by field."""
        everything = alerts_url(self.public_url)
        link = f"{everything}?match={quote(write_equalities(values), safe='')}"
        return {"Alerts": link if values and len(link) <= LONGEST_LINK else everything}


def approval_notice(approval: ApprovalNotice, link: str, layout: Layout) -> Notice:
    waiting = "A job is" if approval.pending == 1 else f"{approval.pending} jobs are"
    text = f"This one expires at {layout.moment(approval.expires_at)}."
    return Notice(f"{waiting} waiting for approval", text, {"Decide": link}, WARNING)


def handover_notice(note: str, layout: Layout) -> Notice:
    title, _, text = note.partition("\n")
    return Notice(title, printable(text), layout.link_to_alerts({}), INFO)


def default_notice(news: News, layout: Layout) -> Notice:
    first = news.first
    if news.is_about_one:
        lines = _lines_about_one(first, layout)
        links = {"Alert": alert_url(layout.public_url, first.alert_id)}
    else:
        lines = _lines_about_group(news, layout)
        links = layout.link_to_alerts(news.group_values)
    return Notice(
        title=title_of(news),
        text=_text_of([*_notes_of_news(news), *lines]),
        links={**links, **senders_links(first.about)},
        # A new warning must not sound like the critical that its group already had.
        severity=news.severity if first.is_resolved else first.about.severity,
        is_resolved=not news.firing,
        is_calm=first.is_resolved,
    )


def as_page(notice: Notice, messages: Sequence[Message], link: str | None) -> Notice:
    """A page says why this person gets it, even if the channel's template leaves that out."""
    reasons = [printable(note) for note in _notes_of(latest_per_alert(messages))]
    missing = [reason for reason in reasons if reason not in notice.text]
    links = {"Acknowledge": link, **notice.links} if link else notice.links
    return replace(notice, text=_text_of([*missing, notice.text]), links=links)


def acknowledgement_notice(messages: Sequence[Message], layout: Layout) -> Notice:
    """The messages are all of one kind, and by one person."""
    news, first = News(messages, others=(), group_by=()), messages[0]
    by_whom, _, words = (first.note or "").partition(": ")
    verb = "Acknowledged" if first.kind is DeliveryKind.ACKNOWLEDGED else "Unacknowledged"
    title = f"{verb} {short(by_whom, 40)}: {topic_of(news)}"
    lines = [truncated(words, 1000)]
    if first.kind is DeliveryKind.UNACKNOWLEDGED:
        lines.append("No one has taken this on now. Reminders and escalation continue.")
    if news.is_about_one:
        links = {"Alert": alert_url(layout.public_url, first.alert_id)}
    else:
        title += f" ({len(messages):,} alerts)"
        lines += alert_lines(
            messages, layout.most_listed, shows_status=False, shows_name=len(news.names) > 1
        )
        links = layout.link_to_alerts(common_values(messages))
    return Notice(title, _text_of(lines), links, news.severity)


def plain_notice(notice: Notice) -> Notice:
    """Only the title and Tocsin's own address, with nothing that a service could object to."""
    title = notice.title.encode("ascii", "replace").decode()
    address = next(iter(notice.links.values()))
    return replace(notice, title=title[:150], text=address, links={}, is_plain=True)


def senders_links(event: Event) -> dict[str, str]:
    runbook = event.annotations.get("runbook_url") or event.annotations.get("runbook", "")
    links = {"Runbook": web_link(runbook), "Source": web_link(event.url)}
    return {label: url for label, url in links.items() if url}


def common_values(messages: Sequence[Message]) -> dict[str, str]:
    """What finds alerts that are not of one group."""
    events = [message.about for message in messages]
    return {field: value for field in ("name", NAMESPACE) if (value := shared_value(field, events))}


def _notes_of_news(news: News) -> list[str]:
    """The note about a hold is true only while it lasts, and only of the alerts that are held."""
    held: Counter[str] = Counter()
    others = []
    for message in news.changes:
        if message.hold is None or message.note != message.hold.line_for_chat:
            others.append(message)
        elif message.hold.ending is None:
            held[message.hold.line_for_chat] += 1
    about_holds = [
        note if news.is_about_one else f"For {count} of these alerts, {note}"
        for note, count in held.most_common(MOST_NOTES)
    ]
    return [*_notes_of(others), *about_holds]


def _notes_of(messages: Sequence[Message]) -> list[str]:
    return list(dict.fromkeys(message.note for message in messages if message.note))[:MOST_NOTES]


def _text_of(lines: Iterable[str]) -> str:
    return printable("\n".join(filter(None, lines)))


def _lines_about_one(message: Message, layout: Layout) -> Iterator[str]:
    event = message.about
    if message.is_resolved and message.recovery not in (None, event.summary):
        yield truncated(str(message.recovery), 600)
    yield from shared_text([message], is_past=message.is_resolved)
    if event.value is not None and event.threshold is not None:
        yield f"Value {event.value:g}, threshold {event.threshold:g}"
    if event.log is not None and (message.repeats or 0) > 1:
        yield f"Logged {message.repeats} times this hour"
    if message.started_at is not None:
        yield f"{_period(message, message.started_at, layout)} · source {event.source}"
    yield shared_labels([message])


def _lines_about_group(news: News, layout: Layout) -> Iterator[str]:
    changes = news.changes
    yield from shared_text(changes, is_past=not news.firing)
    if news.since is not None and news.firing:
        yield f"Since {layout.moment(news.since)}"
    elif news.since is not None:
        yield _period(max(changes, key=_end_of), news.since, layout)
    for attribute in ("severity", "name", "namespace") if news.firing else ():
        yield _counts(news, attribute)
    yield shared_labels(changes)
    if news.others and news.new_count == len(changes):
        # Otherwise the lines would pass for the whole group.
        yield "New:"
    statuses = {status_of(message) for message in changes}
    shows_status = bool(news.resolved) or statuses != {status_of_group(news)}
    has_one_name = {message.about.name for message in changes}.union(news.names) == {news.names[0]}
    yield from alert_lines(
        changes, layout.most_listed, shows_status=shows_status, shows_name=not has_one_name
    )


def _counts(news: News, attribute: str) -> str:
    counts = news.count_by(attribute).most_common()
    if len(counts) < 2:
        return ""
    shown = [f"{short(value, 40) or 'none'} {count:,}" for value, count in counts[:MOST_COUNTS]]
    if rest := counts[MOST_COUNTS:]:
        shown.append(f"others {sum(count for _, count in rest):,}")
    return f"Firing by {attribute}: {', '.join(shown)}"


def _end_of(message: Message) -> datetime:
    return message.resolved_at or message.queued_at


def _period(message: Message, started_at: datetime, layout: Layout) -> str:
    lasted = duration_of(message, since=started_at)
    if lasted is None:
        return f"Since {layout.moment(started_at)}"
    ending = _ENDINGS.get(message.ending or Ending.RESOLVED, "Ended")
    return f"{ending} at {layout.moment(_end_of(message))}, after {format_duration(lasted)}"
