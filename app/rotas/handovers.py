"""Tells both people when a rota changes hands, whether by a shift, an override or an edit.

The messages are queued in the transaction that notes who is on call, so each is queued once.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from sqlalchemy import delete, func, select

from app.delivery.contacts.health import ContactKey, read_healths
from app.domain.alerts.model import is_acknowledged
from app.domain.alerts.subject import subject_of
from app.domain.channels.text import short
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, event_from
from app.domain.events.severity import RANK
from app.domain.messages.model import FIRING_KINDS, DeliveryKind, NewDelivery, Urgency
from app.domain.rotas.person import Person
from app.domain.rotas.shifts import Timetable
from app.store.alert_queries import WHOLE_ALERTS
from app.store.db import Transaction, upsert
from app.store.outbox import TO_A_PERSON, enqueue
from app.store.runtime import UnitOfWork, WorkerTask
from app.store.sweeps.run import SweepRun
from app.store.tables.alerts import alerts
from app.store.tables.outbox import contact_health, deliveries, rota_duties

MOST_LISTED = 10


class _OpenAlert(NamedTuple):
    id: int
    severity: str
    # Everyone whom it has paged.
    people: list[str]


def announce_handovers(sweep_run: SweepRun) -> None:
    sweep_run.run(_announce)


def _announce(work: UnitOfWork) -> None:
    config, now = work.config(), work.now()
    timetables = config.roster.timetables
    before = {row.rota: row.person for row in work.execute(select(rota_duties))}
    if deleted := before.keys() - config.stored_of("rota").keys():
        work.execute(delete(rota_duties).where(rota_duties.c.rota.in_(deleted)))
    on_call = {name: timetable.duty_at(now).person for name, timetable in timetables.items()}
    new = {name: person for name, person in on_call.items() if (name, person) not in before.items()}
    upsert(work, rota_duties, [{"rota": name, "person": person} for name, person in new.items()])
    # A new rota has no hand-over.
    if not (changed := sorted(new.keys() & before.keys())):
        return
    open_alerts = _read_open_alerts(work)
    failing = set(read_healths(work, contact_health.c.failures > 0))
    messages = []
    for name in changed:
        people = {*timetables[name].people, before[name]}
        still_open = _describe(work, [one for one in open_alerts if people & {*one.people}], now)
        for person, news in _news(timetables[name], before[name], config.roster.people, now):
            messages += _message(config, person, name, f"{news}\n{still_open}", failing)
    if messages:
        enqueue(work, messages)
        work.wake(WorkerTask.DELIVERIES)


def _news(
    timetable: Timetable, outgoing: str | None, people: Mapping[str, Person], now: datetime
) -> Iterator[tuple[Person, str]]:
    """For each of the two people, a title and a line."""
    rota, duty = timetable.rota.name, timetable.duty_at(now)
    cause = f" This is an override by {duty.override.created_by}." if duty.override else ""
    if person := people.get(duty.person or ""):
        end = timetable.until(now)
        until = (
            f" until {end.astimezone(ZoneInfo(person.timezone)):%a %d %b %H:%M %Z}" if end else ""
        )
        previous = f"You take over from {outgoing}." if outgoing else "No one was on call before."
        yield person, f"You are on call for {rota}{until}\n{previous}{cause}"
    if person := people.get(outgoing or ""):
        successor = f"{duty.person} has taken over." if duty.person else "No one is on call now."
        yield person, f"You are no longer on call for {rota}\n{successor}{cause}"


def _message(
    config: Config, person: Person, rota: str, text: str, failing: set[ContactKey]
) -> list[NewDelivery]:
    """Empty if the person has only contacts that ring."""

    def drawbacks(contact: ContactKey) -> tuple[bool, ...]:
        channel = config.channels[contact.channel]
        return not channel.enabled, contact in failing, channel.limit_per_person is not None

    quiet = [
        ContactKey(person.name, one.channel, one.to)
        for one in person.quiet_contacts(config.channels)
    ]
    if (best := min(quiet, key=drawbacks, default=None)) is None:
        return []
    message = NewDelivery(best.channel, DeliveryKind.HANDOVER, f"handover-{rota}", note=text)
    message.recipient, message.address, message.urgency = best.person, best.address, Urgency.NORMAL
    return [message]


def _read_open_alerts(tx: Transaction) -> list[_OpenAlert]:
    """Those that have paged someone, the most severe first."""
    paged = select(func.array_agg(deliveries.c.recipient.distinct())).where(
        deliveries.c.alert_id == alerts.c.id, TO_A_PERSON, deliveries.c.kind.in_(FIRING_KINDS)
    )
    firing = select(alerts.c.id, alerts.c.severity, paged.scalar_subquery())
    found = (_OpenAlert(*row) for row in tx.execute(firing.where(alerts.c.state == FIRING)))
    return sorted(
        (one for one in found if one.people), key=lambda one: (-RANK[one.severity], one.id)
    )


def _describe(tx: Transaction, open_alerts: Sequence[_OpenAlert], now: datetime) -> str:
    if not open_alerts:
        return "No alert that paged this rota's people is still open."
    ids = [one.id for one in open_alerts[:MOST_LISTED]]
    lines = [f"Still open ({len(open_alerts):,}):"]
    listed = tx.execute(WHOLE_ALERTS.where(alerts.c.id.in_(ids)))
    for alert in sorted(listed, key=lambda alert: ids.index(alert.id)):
        subject = short(subject_of(event_from(alert.body)), 60)
        is_taken = is_acknowledged(alert.acknowledged_at, now)
        state = f"acknowledged by {alert.acknowledged_by}" if is_taken else "not acknowledged"
        parts = (alert.severity.capitalize(), short(alert.name, 60), subject, state)
        lines.append(f"• {' · '.join(filter(None, parts))}")
    if rest := len(open_alerts) - len(ids):
        lines.append(f"and {rest:,} more")
    return "\n".join(lines)
