"""Channels whose messages people read: chat, email and paging services."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Annotated, Any, ClassVar
from zoneinfo import ZoneInfo

import structlog
from marshmallow import ValidationError, validates

from app.base.cron import DEFAULT_TIMEZONE, TimezoneField
from app.base.errors import Invalid
from app.base.fields import SecretRef, Text, doc
from app.domain.channels.context import RenderContext
from app.domain.channels.http import HttpChannel
from app.domain.channels.model import (
    Channel,
    ChannelSchema,
    GroupBy,
    MinSeverity,
    RemindEvery,
)
from app.domain.channels.news import NAMESPACE, News, latest_per_alert
from app.domain.channels.notice import (
    Layout,
    Notice,
    acknowledgement_notice,
    approval_notice,
    as_page,
    default_notice,
    handover_notice,
    plain_notice,
)
from app.domain.channels.run_reports import update_notice, with_run_report, with_what_fixed_it
from app.domain.channels.sandbox import TemplateFailed
from app.domain.channels.summary import summary_notice
from app.domain.channels.template import LONGEST_TEMPLATE, apply_template, example_message
from app.domain.channels.text import one_line
from app.domain.events.severity import CRITICAL
from app.domain.messages.model import ACKNOWLEDGEMENT_KINDS, DeliveryKind, Message

log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class TemplatedChannel(Channel):
    template: Annotated[
        str | None,
        Text(
            LONGEST_TEMPLATE,
            metadata=doc("Jinja that gives plain text. Its first line is the title."),
        ),
    ] = None
    timezone: Annotated[str, TimezoneField("The zone of the times in its messages.")] = (
        DEFAULT_TIMEZONE
    )

    is_read_by_people: ClassVar[bool] = True
    # How many alerts of a group the default message names.
    most_listed: ClassVar[int] = 12
    has_plain_form: ClassVar[bool] = True

    def notice(self, messages: Sequence[Message], context: RenderContext) -> Notice:
        first, public_url = messages[0], context.settings.public_url
        is_plain = any(message.is_plain for message in messages)
        layout = self._layout(public_url)
        if first.approval is not None:
            notice = approval_notice(first.approval, context.link_to(first.approval), layout)
        elif first.kind is DeliveryKind.HANDOVER:
            notice = handover_notice(str(first.note), layout)
        elif first.kind is DeliveryKind.UPDATE:
            notice = update_notice(first, layout)
        elif first.kind in ACKNOWLEDGEMENT_KINDS:
            notice = acknowledgement_notice(latest_per_alert(messages), layout)
        elif first.is_summarised:
            notice = summary_notice(self.news(messages), layout)
        elif is_plain:
            notice = default_notice(self.news(messages), replace(layout, most_listed=0))
        else:
            notice, problem = self.notice_and_error(messages, public_url)
            if problem is not None:
                log.warning("template failed", channel=self.name, problem=problem)
        notice = with_what_fixed_it(notice, messages)
        if self.wakes or first.is_page:
            notice = with_run_report(notice, latest_per_alert(messages))
        if first.is_page:
            notice = as_page(notice, messages, self.personal_link(first, context))
        return plain_notice(notice) if is_plain else notice

    def notice_and_error(
        self, messages: Sequence[Message], public_url: str
    ) -> tuple[Notice, str | None]:
        """The message and None, or the default message and the template's error."""
        news, layout = self.news(messages), self._layout(public_url)
        default = default_notice(news, layout)
        if self.template is None:
            return default, None
        try:
            return apply_template(self.template, default, news, layout), None
        except TemplateFailed as failure:
            problem = one_line(str(failure))
            text = f"{default.text}\n(The channel's template failed: {problem})"
            return replace(default, text=text), problem

    def news(self, messages: Sequence[Message]) -> News:
        # A person's message joins whatever alerts were waiting, not those of one group.
        group_by = (self.group_by or ()) if messages[0].address is None else ("name", NAMESPACE)
        return News(latest_per_alert(messages), messages[0].others, group_by)

    def _layout(self, public_url: str) -> Layout:
        return Layout(public_url, ZoneInfo(self.timezone), self.most_listed)

    def validate(self) -> None:
        super().validate()
        for kind in (DeliveryKind.FIRED, DeliveryKind.RESOLVED):
            _, problem = self.notice_and_error([example_message(kind)], "")
            if problem is not None:
                raise Invalid("template", problem)


@dataclass(frozen=True, kw_only=True)
class ChatChannel(TemplatedChannel):
    """Chat or email. By default it groups alerts by name."""

    group_by: GroupBy = field(default_factory=lambda: ["name"])


@dataclass(frozen=True, kw_only=True)
class ChatService(ChatChannel, HttpChannel):
    """A chat service with an HTTP API."""

    acknowledgement_kinds: ClassVar[tuple[DeliveryKind, ...]] = ACKNOWLEDGEMENT_KINDS


@dataclass(frozen=True, kw_only=True)
class ChatWebhook(ChatService):
    """A chat service whose URL is the credential."""

    # field() makes it required, by removing the inherited default.
    url_ref: Annotated[
        str, SecretRef("The secret that holds the webhook's URL.", prompt="Webhook URL")
    ] = field()


@dataclass(frozen=True, kw_only=True)
class PagingChannel(TemplatedChannel, HttpChannel):
    min_severity: MinSeverity = CRITICAL
    # Someone may have closed the incident there while the alert still fires.
    remind_every: RemindEvery = timedelta(hours=4)

    pages: ClassVar[bool] = True
    # Not the default, because a new failure that joins an acknowledged incident wakes no one.
    proposed_group_by: ClassVar[tuple[str, ...] | None] = ("name", "labels.namespace")


class PagingSchema(ChannelSchema):
    @validates("approvals")
    def _takes_no_approvals(self, approvals: bool, **_: Any) -> None:
        if approvals:
            raise ValidationError(
                "Paging channels cannot receive approval links. Choose a chat or email channel."
            )
