"""A message's first line: how bad it is, what is broken, where, and how many."""

from collections.abc import Iterator, Sequence

from app.domain.alerts.subject import has_exporters_namespace, subject_of
from app.domain.channels.news import NAMESPACE, News
from app.domain.channels.text import short
from app.domain.messages.model import DeliveryKind, Message

MOST_PLACES = 3
# Slack cuts a title at 150 characters, and the totals at its end must not be lost.
LONGEST_TITLE = 150
LONGEST_TOPIC = 90
LONGEST_NEW_PLACE = 24


def title_of(news: News) -> str:
    if news.is_about_one:
        return f"{status_of(news.first)}: {topic_of(news)}"
    status, totals = status_of_group(news), ", ".join(_totals(news))
    room = LONGEST_TITLE - len(f"{status}:  ({totals})")
    return f"{status}: {short(topic_of(news), room)} ({totals})"


def status_of(message: Message) -> str:
    if message.is_resolved:
        return "Resolved"
    severity = message.about.severity
    if message.kind is DeliveryKind.REMINDER:
        return f"Still {severity}"
    return f"{severity.capitalize()}, flapping" if message.is_flapping else severity.capitalize()


def topic_of(news: News) -> str:
    """What and where: `DiskFull on db-1 /var`, or `KubePodCrashLooping in payments`."""
    if news.is_about_one:
        event = news.first.about
        subject = subject_of(event)
        where = f" on {short(subject, 70)}" if subject not in ("", event.name) else ""
        return f"{short(event.name, 100)}{where}"
    name, *others = news.names
    what = f"{short(name, 60)} and {len(others):,} more" if others else short(name, 60)
    return short(" · ".join([what + _where(news), *_group_labels(news)]), LONGEST_TOPIC)


def first_few(texts: Sequence[str]) -> str:
    shown = ", ".join(short(text, 40) for text in texts[:MOST_PLACES])
    rest = len(texts) - MOST_PLACES
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def status_of_group(news: News) -> str:
    if not news.firing:
        return "Resolved"
    return news.severity.capitalize() if news.new_count else f"Still {news.severity}"


def _totals(news: News) -> Iterator[str]:
    if news.firing:
        yield f"{news.firing_count:,} firing"
    if 0 < news.new_count < news.firing_count:
        yield f"{news.new_count:,} new{_where_new(news)}"
    if flapping := sum(one.is_flapping for one in news.changes):
        yield "flapping" if flapping == news.new_count else f"{flapping:,} flapping"
    if news.resolved:
        yield f"{len(news.resolved):,} resolved"


def _where(news: News) -> str:
    if host := news.group_values.get("host"):
        return f" on {short(host, 40)}"
    namespaces = [name for name, _ in news.count_by("namespace").most_common()]
    if all(namespaces) and not all(has_exporters_namespace(one.about) for one in news.changes):
        return f" in {first_few(namespaces)}"
    leading = [one for one in news.changes if one.is_resolved is not bool(news.firing)]
    # Naming only some of the places would make the others look well.
    if news.others or len(leading) > MOST_PLACES:
        return ""
    subjects = list(dict.fromkeys(subject_of(one.about) for one in leading))
    return f" on {first_few(subjects)}" if all(subjects) else ""


def _where_new(news: News) -> str:
    """The place of its one new alert, if the topic names no place."""
    new = [one for one in news.changes if one.kind is DeliveryKind.FIRED]
    subject = subject_of(new[0].about) if len(new) == 1 and not _where(news) else ""
    return f" on {short(subject, LONGEST_NEW_PLACE)}" if subject else ""


def _group_labels(news: News) -> Iterator[str]:
    said = ("name", "labels.alertname", "severity", "status", "host")
    for field, value in news.group_values.items():
        is_in_where = field == NAMESPACE and "host" not in news.group_values
        if value and field not in said and not is_in_where:
            yield f"{short(field.removeprefix('labels.'), 30)}={short(value, 40)}"
