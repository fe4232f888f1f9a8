"""Warnings about people's contacts, and about channels that are only for them."""

from collections.abc import Iterator

from sqlalchemy import select

from app.domain.channels.kinds.ntfy import NtfyChannel
from app.domain.config.snapshot import Config
from app.domain.events.severity import INFO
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


def contacts_in_shared_places(setup: Setup) -> Iterator[Finding]:
    yield from _webhooks_that_get_everything(setup.config)
    yield from _contacts_on_shared_topics(setup.config)


def _webhooks_that_get_everything(config: Config) -> Iterator[Finding]:
    """A webhook has one URL, so the person's receiver gets the channel's own alerts too."""
    first_users: dict[str, str] = {}
    for person in config.roster.people.values():
        for contact in person.contacts:
            first_users.setdefault(contact.channel, person.name)
    for name, channel in config.enabled_channels.items():
        gets_everything = channel.min_severity == INFO and channel.when is None
        if channel.kind == "webhook" and gets_everything and name in first_users:
            user = first_users[name]
            detail = (
                f"Channel {name} is a contact of {user}, and also gets every alert,"
                " whoever is on call."
            )
            remedy = "Turn off its min_severity, so that it gets only what is sent to it."
            yield warning("channel", name, detail, remedy, ("person", user))


def _contacts_on_shared_topics(config: Config) -> Iterator[Finding]:
    pushers = {name: one for name, one in config.channels.items() if isinstance(one, NtfyChannel)}
    owners = {(one.url.rstrip("/"), one.topic): name for name, one in pushers.items()}
    for person in config.roster.people.values():
        for number, contact in enumerate(person.contacts, start=1):
            carrier = pushers.get(contact.channel)
            if carrier and (owner := owners.get((carrier.url.rstrip("/"), contact.to))):
                detail = (
                    f"Contact {number} of {person.name} is the topic of channel {owner},"
                    " so everyone who follows that channel reads their pages."
                )
                remedy = "Give them a topic of their own."
                yield warning("person", person.name, detail, remedy, ("channel", owner))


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
