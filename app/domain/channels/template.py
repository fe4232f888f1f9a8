"""A channel's message template. Its first line is the title."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from jinja2 import Undefined

from app.base.durations import format_duration
from app.base.fields import JsonObject
from app.domain.alerts.model import alert_url
from app.domain.alerts.subject import subject_of
from app.domain.channels.listing import duration_of
from app.domain.channels.news import News
from app.domain.channels.notice import Layout, Notice, senders_links
from app.domain.channels.sandbox import TemplateFailed, render
from app.domain.channels.text import one_line, printable
from app.domain.events.model import FIRING, RESOLVED, Event
from app.domain.events.severity import CRITICAL
from app.domain.messages.model import DeliveryKind, Message

LONGEST_TEMPLATE = 4096
MOST_ALERTS_SHOWN = 100

_SAMPLE_TIME = datetime(2027, 1, 4, 8, 15, tzinfo=UTC)
_SAMPLE_EVENT = Event(
    source="prod",
    kind="alertmanager",
    name="DiskFull",
    status=FIRING,
    severity=CRITICAL,
    host="db-1",
    instance="db-1:9100",
    summary="/var is 97% full",
    labels={"team": "db", "mountpoint": "/var"},
    annotations={"runbook_url": "https://wiki.example.com/disk-full"},
    url="https://prometheus.example.com/graph",
    value=97,
    threshold=90,
)


class _Entries(dict[str, str]):
    """A missing label prints as nothing. Any other unknown name is a mistake."""

    def __missing__(self, name: str) -> Any:
        return Undefined(name=name)


def template_variables(default: Notice, news: News, layout: Layout) -> JsonObject:
    alerts = [_variables_of(message, layout) for message in news.changes[:MOST_ALERTS_SHOWN]]
    return {
        "alert": alerts[0],
        "alerts": alerts,
        "firing": news.firing_count,
        "new": news.new_count,
        "resolved": len(news.resolved),
        "title": default.title,
        "text": default.text,
    }


def apply_template(template: str, default: Notice, news: News, layout: Layout) -> Notice:
    """Raises TemplateFailed."""
    variables = template_variables(default, news, layout)
    title, _, text = printable(render(template, variables)).strip().partition("\n")
    if not title:
        raise TemplateFailed("it gave no text")
    return replace(default, title=one_line(title), text=text.strip())


def example_message(
    kind: DeliveryKind = DeliveryKind.FIRED,
    event: Event = _SAMPLE_EVENT,
    alert_id: int = 1,
    started_at: datetime = _SAMPLE_TIME,
    resolved_at: datetime | None = None,
) -> Message:
    """An example message, for validating and previewing a template."""
    return Message(
        id=0,
        channel="",
        kind=kind,
        key="",
        attempts=0,
        queued_at=started_at,
        alert_id=alert_id,
        started_at=started_at,
        fired_at=started_at,
        resolved_at=(resolved_at or started_at) if kind is DeliveryKind.RESOLVED else None,
        event=event,
    )


def _variables_of(message: Message, layout: Layout) -> JsonObject:
    event = message.about
    links = senders_links(event)
    lasted = duration_of(message, message.started_at)
    return {
        "id": message.alert_id,
        "name": event.name,
        "subject": subject_of(event),
        "status": RESOLVED if message.is_resolved else FIRING,
        "severity": event.severity,
        "source": event.source,
        "host": event.host,
        "instance": event.instance,
        "summary": event.summary,
        "value": event.value,
        "threshold": event.threshold,
        "labels": _Entries(event.labels),
        "annotations": _Entries(event.annotations),
        "started_at": _text_of(message.started_at, layout),
        "resolved_at": _text_of(message.resolved_at if message.is_resolved else None, layout),
        "lasted": "" if lasted is None else format_duration(lasted),
        "url": alert_url(layout.public_url, message.alert_id),
        "runbook_url": links.get("Runbook", ""),
        "source_url": links.get("Source", ""),
    }


def _text_of(moment: datetime | None, layout: Layout) -> str:
    return "" if moment is None else f"{moment.astimezone(layout.zone):%Y-%m-%d %H:%M:%S %Z}"
