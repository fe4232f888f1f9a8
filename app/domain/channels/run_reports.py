"""What messages say about a runbook: what it tried, and the evidence that it attached."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from app.domain.alerts.holding import end_of
from app.domain.alerts.model import alert_url
from app.domain.channels.news import News
from app.domain.channels.notice import MOST_NOTES, Layout, Notice
from app.domain.channels.text import printable
from app.domain.channels.titles import topic_of
from app.domain.events.severity import INFO
from app.domain.messages.model import FIRING_KINDS, Message

# The characters that a page has for all its evidence. The alert's own page has more.
ROOM_FOR_EVIDENCE = 1500


def update_notice(message: Message, layout: Layout) -> Notice:
    topic = topic_of(News([message], others=(), group_by=()))
    links = {"Alert": alert_url(layout.public_url, message.alert_id)}
    text = message.note or "\n".join(_lines_for_resolves([message]))
    return Notice(f"Runbook: {topic}", printable(text), links, INFO, is_calm=True)


def with_what_fixed_it(notice: Notice, messages: Sequence[Message]) -> Notice:
    counts = _lines_for_resolves([one for one in messages if one.is_resolved])
    is_about_one = len({one.alert_id for one in messages}) == 1
    # The others of its group may well have paged someone.
    lines = [
        line if is_about_one else f"For {count} of these alerts: {line}"
        for line, count in counts.items()
    ]
    return _with_lines(notice, lines) if lines else notice


def with_run_report(notice: Notice, messages: Sequence[Message]) -> Notice:
    """The evidence comes last, so that a service's limit cuts it before the alert's own words."""
    firing = [one for one in messages if one.kind in FIRING_KINDS]
    tried = list(dict.fromkeys(one.hold.line_for_page for one in firing if one.hold))
    with_evidence = [one for one in firing if one.evidence][:MOST_NOTES]
    if not tried and not with_evidence:
        return notice
    evidence = _evidence_lines(with_evidence, names_alerts=len(messages) > 1)
    return _with_lines(notice, [*tried[:MOST_NOTES], *evidence])


def _with_lines(notice: Notice, lines: Sequence[str]) -> Notice:
    return replace(notice, text=printable("\n".join(filter(None, [notice.text, *lines]))))


def _lines_for_resolves(messages: Sequence[Message]) -> dict[str, int]:
    """Each with the number of alerts that it is about."""
    lines = (one.hold.line_for_resolve for one in messages if one.hold and one.hold.has_worked)
    return dict(Counter(lines).most_common(MOST_NOTES))


def _evidence_lines(messages: Sequence[Message], *, names_alerts: bool) -> Iterator[str]:
    pieces = [(message, one) for message in messages for one in message.evidence or ()]
    for message, one in pieces:
        yield f"{one.heading}{f', for alert {message.alert_id}' if names_alerts else ''}:"
        yield end_of(one.text, ROOM_FOR_EVIDENCE // len(pieces))
