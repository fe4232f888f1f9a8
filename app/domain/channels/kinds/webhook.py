"""JSON to any receiver: Tocsin's own body, Alertmanager's, or one from a template."""

from typing import Any

from marshmallow import ValidationError, post_load, validates_schema

from app.domain.channels.model import ChannelSchema
from app.domain.channels.webhook.channel import ALERTMANAGER, OWN, STANDARD, WebhookChannel
from app.domain.channels.webhook.custom_body import parse_body, set_fields
from app.domain.channels.webhook.formats import AlertmanagerWebhook, CustomWebhook


class WebhookChannelSchema(ChannelSchema):
    model = WebhookChannel

    @post_load
    def _build(self, values: dict[str, Any], **_: Any) -> WebhookChannel:
        if values["format"] == ALERTMANAGER:
            return AlertmanagerWebhook(**values)
        return WebhookChannel(**values) if values["body"] is None else CustomWebhook(**values)

    @validates_schema
    def _has_usable_body(self, channel: dict[str, Any], **_: Any) -> None:
        if channel["body"] is None:
            if channel["body_secrets"]:
                raise ValidationError("Give the body that these go into.", "body_secrets")
            return
        if channel["format"] != OWN:
            raise ValidationError("Give either a body or the format alertmanager.", "body")
        try:
            body = parse_body(channel["body"])
        except ValueError as problem:
            raise ValidationError(str(problem), "body") from None
        try:
            set_fields(body, channel["body_secrets"])
        except ValueError as problem:
            raise ValidationError(str(problem), "body_secrets") from None

    @validates_schema
    def _fits_its_format(self, channel: dict[str, Any], **_: Any) -> None:
        if channel["format"] != ALERTMANAGER:
            for name in ("receiver", "route_key", "max_alerts"):
                if channel[name] is not None:
                    raise ValidationError("Set format to alertmanager, or remove this.", name)
        elif channel["approvals"]:
            raise ValidationError(
                "Alertmanager's body has no place for an approval link. Use another channel.",
                "approvals",
            )

    @validates_schema
    def _has_one_url(self, channel: dict[str, Any], **_: Any) -> None:
        if (channel["url"] is None) == (channel["url_ref"] is None):
            raise ValidationError("Give either url or url_ref.", "url")

    @validates_schema
    def _has_its_secret(self, channel: dict[str, Any], **_: Any) -> None:
        if channel["signature"] == STANDARD and not channel["secret_ref"]:
            raise ValidationError("Standard Webhooks are always signed.", "secret_ref")
        if channel["previous_secret_ref"] and not channel["secret_ref"]:
            raise ValidationError("Give the new secret here.", "secret_ref")
