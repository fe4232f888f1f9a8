"""A PagerDuty service, through the Events API v2."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from app.base.egress.messages import Request
from app.base.fields import Choice, JsonObject, SecretRef
from app.domain.alerts.subject import subject_of
from app.domain.channels.context import RenderContext
from app.domain.channels.http import json_request, url_field
from app.domain.channels.listing import shared_of
from app.domain.channels.news import News
from app.domain.channels.notice import Notice
from app.domain.channels.templated import PagingChannel, PagingSchema
from app.domain.channels.text import json_bytes, one_line, truncated
from app.domain.messages.model import DeliveryKind, Message
from app.domain.messages.rate_limit import RateLimit

LARGEST_SUMMARY = 1024
LONGEST_SOURCE = 255
LONGEST_DETAILS = 8000


@dataclass(frozen=True, kw_only=True)
class PagerDutyChannel(PagingChannel):
    kind: Annotated[str, Choice(["pagerduty"])]
    routing_key_ref: Annotated[
        str,
        SecretRef("The secret that holds the integration key.", prompt="Integration key"),
    ]
    url: Annotated[str, url_field("The Events API.")] = "https://events.pagerduty.com/v2/enqueue"

    # The Events API cannot take an acknowledgement back.
    acknowledgement_kinds = (DeliveryKind.ACKNOWLEDGED,)

    @property
    def rate_limit(self) -> RateLimit:
        # At most 120 in any minute.
        return RateLimit(timedelta(seconds=0.6), burst=19)

    def request(self, url: str, messages: Sequence[Message], context: RenderContext) -> Request:
        body = {
            "routing_key": context.token(self.routing_key_ref),
            "dedup_key": messages[0].service_key or messages[0].incident,
        }
        if messages[0].kind is DeliveryKind.ACKNOWLEDGED:
            return json_request(url, {**body, "event_action": "acknowledge"})
        notice = self.notice(messages, context)
        if notice.is_resolved:
            return json_request(url, {**body, "event_action": "resolve"})
        details = _details(notice, self.news(messages))
        return json_request(url, {**body, "event_action": "trigger", **details})


class PagerDutyChannelSchema(PagingSchema):
    model = PagerDutyChannel


def _details(notice: Notice, news: News) -> JsonObject:
    if notice.is_plain:
        summary = f"{notice.title} {notice.text}"[:LARGEST_SUMMARY]
        return {"payload": {"summary": summary, "source": "Tocsin", "severity": notice.severity}}
    worst, events = news.first, [message.about for message in news.changes]
    # One alert's subject and labels would misdescribe a group.
    labels = shared_of([event.labels for event in events])
    subject = subject_of(worst.about) if news.is_about_one else labels.get("namespace", "")
    own_link, *other_links = notice.links.items()
    return {
        "payload": {
            "summary": truncated(notice.title, LARGEST_SUMMARY, size=json_bytes),
            "source": truncated(one_line(subject) or worst.about.source, LONGEST_SOURCE),
            "severity": notice.severity,
            "timestamp": news.since or worst.queued_at,
            "custom_details": {
                "details": truncated(notice.text, LONGEST_DETAILS),
                # An event's labels are at most 64 K characters, which is within 512 KB.
                "labels": labels,
            },
        },
        "client": "Tocsin",
        "client_url": own_link[1],
        "links": [{"href": address, "text": label} for label, address in other_links],
    }
