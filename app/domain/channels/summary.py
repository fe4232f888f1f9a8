"""One message of counts, in place of the messages that exceed a channel's rate limit."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from app.domain.alerts.subject import subject_of
from app.domain.channels.news import News
from app.domain.channels.notice import Layout, Notice, common_values
from app.domain.channels.text import short
from app.domain.channels.titles import first_few, status_of, topic_of
from app.domain.messages.model import Message

MOST_NAMES = 20


def summary_notice(news: News, layout: Layout) -> Notice:
    messages = news.changes
    by_status = Counter(status_of(message).lower() for message in messages)
    totals = ", ".join(f"{count:,} {status}" for status, count in by_status.items())
    if news.others:
        totals += f"; {news.firing_count:,} firing in all"
    count = f"{len(messages):,} more alert{'s' if len(messages) > 1 else ''}"
    why = "Too many to send one by one within this channel's rate limit."
    values = common_values(messages)
    return Notice(
        title=f"Summary: {count} ({totals}): {topic_of(news)}",
        text="\n".join([why, *_lines(messages)]),
        links=layout.link_to_alerts({"name": values["name"]} if "name" in values else {}),
        severity=news.first.about.severity,
        is_resolved=not news.firing,
        is_calm=news.first.is_resolved,
    )


def _lines(messages: Sequence[Message]) -> Iterator[str]:
    by_name = defaultdict(list)
    for message in messages:
        by_name[status_of(message), message.about.name].append(message)
    statuses = list(dict.fromkeys(status for status, _ in by_name))
    worst_first = sorted(by_name, key=lambda one: (statuses.index(one[0]), -len(by_name[one])))
    for status, name in worst_first[:MOST_NAMES]:
        alike = by_name[status, name]
        subjects = list(dict.fromkeys(filter(None, (subject_of(one.about) for one in alike))))
        where = f" · {first_few(subjects)}" if subjects else ""
        yield f"• {status} · {short(name, 60)}: {len(alike):,}{where}"
    if rest := worst_first[MOST_NAMES:]:
        yield f"and {sum(len(by_name[one]) for one in rest):,} more, under {len(rest):,} names"
