"""One module for each kind of receiver."""

from app.base.fields import ModelSchema
from app.domain.channels.kinds.discord import DiscordChannelSchema
from app.domain.channels.kinds.email import EmailChannelSchema
from app.domain.channels.kinds.goalert import GoAlertChannelSchema
from app.domain.channels.kinds.ntfy import NtfyChannelSchema
from app.domain.channels.kinds.pagerduty import PagerDutyChannelSchema
from app.domain.channels.kinds.slack import SlackChannelSchema
from app.domain.channels.kinds.teams import TeamsChannelSchema
from app.domain.channels.kinds.telegram import TelegramChannelSchema
from app.domain.channels.kinds.twilio import TwilioChannelSchema
from app.domain.channels.kinds.webhook import WebhookChannelSchema

CHANNEL_KINDS: dict[str, type[ModelSchema]] = {
    "webhook": WebhookChannelSchema,
    "slack": SlackChannelSchema,
    "discord": DiscordChannelSchema,
    "teams": TeamsChannelSchema,
    "telegram": TelegramChannelSchema,
    "ntfy": NtfyChannelSchema,
    "email": EmailChannelSchema,
    "twilio": TwilioChannelSchema,
    "pagerduty": PagerDutyChannelSchema,
    "goalert": GoAlertChannelSchema,
}
