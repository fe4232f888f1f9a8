"""The webhooks that send another body than Tocsin's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import structlog

from app.base.errors import Invalid
from app.base.fields import JsonObject
from app.domain.channels.addresses import AddressForm
from app.domain.channels.context import RenderContext
from app.domain.channels.notice import Notice
from app.domain.channels.template import example_message
from app.domain.channels.templated import TemplatedChannel
from app.domain.channels.webhook.alertmanager_body import ROOT_ROUTE, Route, alertmanager_body
from app.domain.channels.webhook.channel import WebhookChannel, indented
from app.domain.channels.webhook.custom_body import (
    Filling,
    as_alert,
    body_variables,
    parse_body,
    set_fields,
)
from app.domain.messages.model import DeliveryKind, Message

log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class AlertmanagerWebhook(WebhookChannel):
    gets_whole_group: ClassVar[bool] = True
    most_rows_in_message: ClassVar[int] = 10_000
    # The body has no place for a person, or for their link.
    address_form: ClassVar[AddressForm | None] = None

    @property
    def needs_test_resolved(self) -> bool:
        return self.send_resolved

    def content(self, messages: Sequence[Message], context: RenderContext, sent_at: int) -> object:
        route = Route(
            receiver=self.receiver or self.name,
            key=self.route_key or ROOT_ROUTE,
            group_by=self.group_by,
            max_alerts=self.max_alerts,
            external_url=context.settings.public_url,
        )
        return alertmanager_body(messages, route)


@dataclass(frozen=True, kw_only=True)
class CustomWebhook(WebhookChannel, TemplatedChannel):
    """Its body usually goes to a chat or a phone, so it is treated as one that people read."""

    @cached_property
    def _parsed_body(self) -> Any:
        return parse_body(str(self.body))

    @property
    def is_private_to_address(self) -> bool:
        """A body that ignores the person's address goes to a room that others read."""
        return "recipient.to" in str(self.body)

    def content(self, messages: Sequence[Message], context: RenderContext, sent_at: int) -> object:
        body, problem = self._filled(
            messages, self.notice(messages, context), context.settings.public_url
        )
        if problem is not None:
            log.warning("template failed", channel=self.name, problem=problem)
        set_fields(
            body, {path: context.secret(ref).strip() for path, ref in self.body_secrets.items()}
        )
        return body

    def preview(self, message: Message, context: RenderContext) -> tuple[str, str | None]:
        body, problem = self._filled(
            [message], self.notice([message], context), context.settings.public_url
        )
        set_fields(body, {path: f"(the secret {ref})" for path, ref in self.body_secrets.items()})
        return indented(body), problem

    def validate(self) -> None:
        super().validate()
        for kind in (DeliveryKind.FIRED, DeliveryKind.RESOLVED):
            example = self._example_variables(kind)
            filling = Filling(example, dict, explains_failures=False)
            filling.fill(self._parsed_body)
            if filling.problems:
                raise Invalid("body", filling.problems[0])

    def _filled(
        self, messages: Sequence[Message], notice: Notice, public_url: str
    ) -> tuple[Any, str | None]:
        """The body, and the first error of its templates."""
        if messages[0].kind in (DeliveryKind.APPROVAL, DeliveryKind.HANDOVER):
            messages = [as_alert(messages[0], notice)]
        variables = body_variables(messages, notice, self.news(messages), self._layout(public_url))
        # The receiver may have refused the explanation, in a field that is not for free text.
        filling = Filling(variables, self._example_variables, explains_failures=not notice.is_plain)
        return filling.fill(self._parsed_body), next(iter(filling.problems), None)

    def _example_variables(self, kind: DeliveryKind = DeliveryKind.FIRED) -> JsonObject:
        messages = [example_message(kind)]
        notice, _ = self.notice_and_error(messages, "")
        return body_variables(messages, notice, self.news(messages), self._layout(""))
