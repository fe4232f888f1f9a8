"""Channels as Alertmanager's API names them. An import makes several from one receiver."""

from app.domain.channels.model import Channel
from app.domain.channels.webhook.alertmanager_body import ROOT_ROUTE
from app.domain.channels.webhook.formats import AlertmanagerWebhook


def receiver_of(channel: Channel) -> str:
    if isinstance(channel, AlertmanagerWebhook) and channel.receiver:
        return channel.receiver
    return channel.name


def route_of(channel: Channel) -> str:
    """The channels of one receiver share their groups only if they have the same route."""
    if isinstance(channel, AlertmanagerWebhook) and channel.route_key:
        return channel.route_key
    return ROOT_ROUTE
