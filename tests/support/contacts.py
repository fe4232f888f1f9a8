"""Queues messages for people as the pipeline does, so that their delivery is tested alone."""

from app.domain.messages.model import DeliveryKind, NewDelivery, urgency_of
from app.store.outbox import enqueue

REASON = "You are on call for db, layer 1."


def add_person(world, name="p1", channel="app", to=None, **more):
    contacts = [{"channel": channel, "to": to or f"address-of-{name}"}]
    return world.post("/people", {"name": name, "contacts": contacts, **more})


def queue(world, alert_ids, person="p1", kind=DeliveryKind.FIRED):
    """For the person's first contact."""
    contact = world.get(f"/people/{person}")["contacts"][0]
    alerts = world.sql("SELECT * FROM alerts WHERE id = ANY(%(ids)s) ORDER BY id", ids=alert_ids)
    rows = [
        NewDelivery(
            contact["channel"],
            kind,
            alert.key,
            alert.id,
            alert.id,
            note=REASON if kind is DeliveryKind.FIRED else None,
            urgency=urgency_of(kind, alert.severity),
            recipient=person,
            address=contact["to"],
        )
        for alert in alerts
    ]
    world.runtime.run(lambda work: enqueue(work, rows))


def page(world, hook, name="DiskFull", person="p1", severity="critical"):
    """Returns the alert's id."""
    alert_id = hook.fire(name, severity=severity)["alert_id"]
    queue(world, [alert_id], person)
    return alert_id


def deliver_after(world, duration="1s"):
    world.advance(duration)
    world.deliver()


def rows_of(world, person="p1"):
    return [row for row in world.items("/deliveries") if row["recipient"] == person]


def count_unreached(world):
    """How many pages were reported to the pipeline as failed."""
    reported = "unreached_at IS NOT NULL AND rerouted_at IS NOT NULL"
    return world.sql(f"SELECT count(*) FROM deliveries WHERE {reported}")[0][0]
