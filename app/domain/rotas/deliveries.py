"""How a message about an alert is queued for one of a person's contacts."""

from app.domain.alerts.model import Alert
from app.domain.messages.model import DeliveryKind, NewDelivery, urgency_of
from app.domain.rotas.person import Contact


def delivery_to(
    person: str,
    contact: Contact,
    kind: DeliveryKind,
    alert: Alert,
    event_id: int,
    note: str | None = None,
) -> NewDelivery:
    """The note of a page tells the person why they get it."""
    return NewDelivery(
        channel=contact.channel,
        kind=kind,
        key=alert.key,
        alert_id=alert.id,
        event_id=event_id,
        note=note,
        urgency=urgency_of(kind, alert.severity),
        recipient=person,
        address=contact.to,
    )
