"""A PagerDuty service, through the Events API v2."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from msgspec.structs import replace

from app.base.egress.messages import Request
from app.base.fields import Choice, JsonObject, SecretRef
from app.domain.channels.context import RenderContext
from app.domain.channels.http import json_request, url_field
from app.domain.channels.notice import Notice, latest_per_alert
from app.domain.channels.templated import PagingChannel, PagingSchema
from app.domain.channels.text import json_bytes, one_line, truncated
from app.domain.messages.model import Message
from app.domain.messages.rate_limit import RateLimit

LARGEST_SUMMARY = 1024
LONGEST_SOURCE = 255
LONGEST_DETAILS = 8000


@dataclass(frozen=True, kw_only=True)
class PagerDutyChannel(PagingChannel):
    kind: Annotated[str, Choice(["pagerduty"])]
    routing_key_ref: Annotated[
        str,
        SecretRef(
            "The secret that holds the integration key.",
            prompt="Integration key",
            is_sent_to_receiver=True,
        ),
    ]
    url: Annotated[str, url_field("The Events API.")] = "https://events.pagerduty.com/v2/enqueue"

    @property
    def rate_limit(self) -> RateLimit:
        # At most 120 in any minute.
        return RateLimit(timedelta(seconds=0.6), burst=19)

    def request(self, url: str, messages: Sequence[Message], context: RenderContext) -> Request:
        notice = self.notice(messages, context)
        body = {
            "routing_key": context.token(self.routing_key_ref),
            "dedup_key": messages[0].incident,
            "event_action": "resolve" if notice.is_resolved else "trigger",
        }
        details = {} if notice.is_resolved else _details(notice, latest_per_alert(messages)[0])
        return json_request(url, {**body, **details})


class PagerDutyChannelSchema(PagingSchema):
    model = PagerDutyChannel


def _details(notice: Notice, worst: Message) -> JsonObject:
    if notice.is_plain:
        summary = f"{notice.title} {notice.text}"[:LARGEST_SUMMARY]
        return {"payload": {"summary": summary, "source": "Tocsin", "severity": notice.severity}}
    event = worst.about
    if worst.is_summarised:
        event = replace(event, host="", instance="", labels={})
    own_link, *other_links = notice.links.items()
    return {
        "payload": {
            "summary": truncated(notice.title, LARGEST_SUMMARY, size=json_bytes),
            "source": truncated(one_line(event.place) or event.source, LONGEST_SOURCE),
            "severity": notice.severity,
            "timestamp": worst.started_at or worst.queued_at,
            "custom_details": {
                "details": truncated(notice.text, LONGEST_DETAILS),
                # An event's labels are at most 64 K characters, which is within 512 KB.
                "labels": event.labels,
            },
        },
        "client": "Tocsin",
        "client_url": own_link[1],
        "links": [{"href": address, "text": label} for label, address in other_links],
    }
