"""How an acknowledgement, or its withdrawal, is queued for a channel that got the alert."""

from datetime import datetime, timedelta

from app.domain.alerts.model import Alert
from app.domain.channels.model import Channel
from app.domain.matching.fields import digest_of_values
from app.domain.messages.model import ACKNOWLEDGEMENT_GROUP, DeliveryKind, NewDelivery, Urgency

# Alerts that are acknowledged together may be committed in several parts.
GATHERS_FOR = timedelta(seconds=3)


def acknowledgement_for(
    channel: Channel, kind: DeliveryKind, alert: Alert, event_id: int, by: str, now: datetime
) -> NewDelivery | None:
    """None if the channel shows no such message. Call it once `alert` has been changed."""
    if not channel.enabled or kind not in channel.acknowledgement_kinds:
        return None
    delivery = NewDelivery(channel.name, kind, alert.key, alert.id, event_id, name=alert.name)
    # The row keeps the person's words, since the alert forgets them when it is unacknowledged.
    words = alert.acknowledged_note if kind is DeliveryKind.ACKNOWLEDGED else None
    delivery.note = f"by {by}: {words}" if words else f"by {by}"
    # A paging service escalates until it hears of this.
    delivery.urgency = Urgency.HIGH if channel.pages else Urgency.NORMAL
    if channel.pages:
        group = (alert.groups or {}).get(channel.name)
    else:
        group = digest_of_values([kind, delivery.note])
    if group is not None:
        delivery.group_key, delivery.not_before = ACKNOWLEDGEMENT_GROUP + group, now + GATHERS_FOR
    return delivery
