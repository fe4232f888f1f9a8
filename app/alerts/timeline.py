"""One alert's story: each event with its reason, and the messages it caused."""

from collections import defaultdict

from sqlalchemy import select

from app.access.roles import Actor, Permission
from app.alerts.service import find_alert
from app.events.service import EVENTS, present_event
from app.events.tables import events
from app.outbox.tables import deliveries
from app.paging import PageRequest, View, read_page
from app.runtime import Work, transactional


@transactional
def alert_timeline(work: Work, actor: Actor, alert_id: int, request: PageRequest) -> View:
    actor.require(Permission.VIEW)
    find_alert(work, alert_id)
    page = read_page(work, EVENTS.where(events.c.alert_id == alert_id), request, present_event)
    caused = defaultdict(list)
    query = select(deliveries).where(
        deliveries.c.alert_id == alert_id,
        deliveries.c.event_id.in_([event["id"] for event in page["items"]]),
    )
    for delivery in work.execute(query.order_by(deliveries.c.id)):
        caused[delivery.event_id].append(delivery._asdict())
    for event in page["items"]:
        event["deliveries"] = caused[event["id"]]
    return page
