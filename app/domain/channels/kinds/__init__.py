"""One module for each kind of receiver."""

from app.channels.kinds.discord import DiscordChannelSchema
from app.channels.kinds.email import EmailChannelSchema
from app.channels.kinds.goalert import GoAlertChannelSchema
from app.channels.kinds.ntfy import NtfyChannelSchema
from app.channels.kinds.pagerduty import PagerDutyChannelSchema
from app.channels.kinds.slack import SlackChannelSchema
from app.channels.kinds.teams import TeamsChannelSchema
from app.channels.kinds.telegram import TelegramChannelSchema
from app.channels.kinds.webhook import WebhookChannelSchema
from app.fields import ModelSchema

CHANNEL_KINDS: dict[str, type[ModelSchema]] = {
    "webhook": WebhookChannelSchema,
    "slack": SlackChannelSchema,
    "discord": DiscordChannelSchema,
    "teams": TeamsChannelSchema,
    "telegram": TelegramChannelSchema,
    "ntfy": NtfyChannelSchema,
    "email": EmailChannelSchema,
    "pagerduty": PagerDutyChannelSchema,
    "goalert": GoAlertChannelSchema,
}
