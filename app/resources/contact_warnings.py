"""Warnings about people's contacts, and about channels that are only for them."""

from collections.abc import Iterator

from sqlalchemy import select

from app.domain.config.snapshot import Config
from app.resources.findings import Finding, Setup, warning
from app.store.tables.outbox import contact_health


def failing_contacts(setup: Setup) -> Iterator[Finding]:
    people = {name: person for _, name, person in setup.enabled_items("person")}
    if setup.work is None or not people:
        return
    failing = select(contact_health).where(contact_health.c.failures > 0)
    for row in setup.work.execute(failing.order_by("person", "channel")):
        contacts = people[row.person].contacts if row.person in people else ()
        for number, contact in enumerate(contacts, start=1):
            if (contact.channel, contact.to) == (row.channel, row.address):
                which = f"Contact {number} of {row.person}, on {row.channel},"
                detail = f"{which} is failing: {row.last_error}."
                yield warning("person", row.person, detail, "Check it, and send it a test.")


def channels_without_address(setup: Setup) -> Iterator[Finding]:
    config = setup.config
    used = {one.channel for person in config.roster.people.values() for one in person.contacts}
    # Only the server knows the contacts that people keep themselves.
    for kind, name, channel in setup.enabled_items("channel") if setup.work else ():
        if not channel.has_own_address and name not in used:
            detail = f"Channel {name} sends nothing: it has no address, and no contact uses it."
            yield warning(kind, name, detail, "Give it an address, or add a contact on it.")
    for kind, name, target in _direct_targets(config):
        if target in config.channels and not config.channels[target].has_own_address:
            detail = f"{kind.capitalize()} {name} sends to {target}, which is only for contacts."
            remedy = "Give that channel an address of its own, or name a person."
            yield warning(kind, name, detail, remedy, ("channel", target))


def _direct_targets(config: Config) -> Iterator[tuple[str, str, str]]:
    """The kind and name of each item that sends to a channel itself, and that channel."""
    for rule in config.rules.in_order:
        yield from (("rule", rule.name, target) for target in rule.channels if rule.enabled)
    for name, escalation in config.items_of("escalation").items():
        for step in escalation.steps if escalation.enabled else ():
            yield from (("escalation", name, target) for target in step.channels)
    for name, channel in config.enabled_channels.items():
        if channel.fallback:
            yield "channel", name, channel.fallback
