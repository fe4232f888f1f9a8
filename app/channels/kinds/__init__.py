"""One module for each kind of receiver."""

from app.channels.kinds.webhook import WebhookChannelSchema
from app.fields import ModelSchema

CHANNEL_KINDS: dict[str, type[ModelSchema]] = {
    "webhook": WebhookChannelSchema,
}
