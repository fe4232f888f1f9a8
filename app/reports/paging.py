"""Whom an alert paged, what comes next, and why one person was paged or was not."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from operator import itemgetter
from typing import TypedDict

import msgspec
from sqlalchemy import ColumnElement, and_, select

from app.access.roles import Actor, Permission
from app.alerts.service import find_alert
from app.base.errors import Invalid
from app.decide.escalating import escalations_and_plans
from app.domain.alerts.model import is_acknowledged
from app.domain.alerts.paging import FiredStep, Paging
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, event_from
from app.domain.messages.model import DeliveryKind
from app.domain.policies.plan import PERSON, ROTA, Plan
from app.domain.rotas.upcoming import NextContact, NextStep, upcoming
from app.reports.not_paged import why_no_step_found
from app.resources.references import must_exist
from app.store.delivery_status import DELIVERIES, DeliveryView, Status, present_delivery
from app.store.paging import Page, PageRequest, read_page
from app.store.rows import AlertRow
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.alerts import alerts
from app.store.tables.events import events
from app.store.tables.outbox import deliveries

_IS_PAGE = and_(deliveries.c.address.is_not(None), deliveries.c.kind == DeliveryKind.FIRED)


class StepView(TypedDict):
    at: datetime
    event_id: int
    by: str
    found: dict[str, str]
    missing: list[str]


class Upcoming(TypedDict):
    at: datetime
    text: str
    # Whom it pages, unless a rota changes before then.
    people: list[str]


class Reason(TypedDict):
    at: datetime | None
    text: str


class Answer(TypedDict):
    person: str
    paged: bool
    summary: str
    reasons: list[Reason]


class AlertPaging(TypedDict):
    steps: list[StepView]
    pages: list[DeliveryView]
    next: list[Upcoming]
    answer: Answer | None


@transactional
def list_pages(
    work: UnitOfWork, actor: Actor, person: str | None, request: PageRequest
) -> Page[DeliveryView]:
    """Without a person, the caller's own."""
    actor.require(Permission.VIEW)
    name = person or _own_name(work.config(), actor)
    if name is None:
        raise Invalid("person", "You are not linked to a person, so name one.")
    query = DELIVERIES.where(_IS_PAGE, deliveries.c.recipient == name)
    page = read_page(work, query, request, present_delivery)
    if not page["items"] and request.cursor is None:
        must_exist("person", name, work.config().stored_of("person"))
    return page


@transactional
def explain_paging(
    work: UnitOfWork, actor: Actor, alert_id: int, person: str | None = None
) -> AlertPaging:
    """The answer is for that person, or else for the caller if they are linked to one."""
    actor.require(Permission.VIEW)
    config, alert = work.config(), find_alert(work, alert_id)
    query = DELIVERIES.where(_IS_PAGE, _is_about(deliveries.c.alert_id, alert))
    paging: AlertPaging = {
        "steps": list(_fired_steps(work, alert)),
        "pages": [present_delivery(row) for row in work.execute(query.order_by(deliveries.c.id))],
        "next": sorted(_upcoming(work, config, alert), key=itemgetter("at")),
        "answer": None,
    }
    if name := person or _own_name(config, actor):
        # Someone who has been deleted since still has a history.
        paged = {one for step in paging["steps"] for one in step["found"]}
        must_exist("person", name, {*config.stored_of("person"), *paged})
        paging["answer"] = _answer(work, alert, paging, name)
    return paging


def _own_name(config: Config, actor: Actor) -> str | None:
    return next((person.name for person in config.roster.people_acting_as(actor.name)), None)


def _is_about(alert_id: ColumnElement[int], alert: AlertRow) -> ColumnElement[bool]:
    """To a person, the flaps of a condition are one alert."""
    if alert.flap_id is None:
        return alert_id == alert.id
    earlier_flaps = select(alerts.c.id).where(
        alerts.c.key == alert.key,
        alerts.c.resolved_at.is_not(None),
        alerts.c.id.between(alert.flap_id, alert.id),
    )
    return alert_id.in_(earlier_flaps.union(select(alerts.c.id).where(alerts.c.id == alert.id)))


def _fired_steps(work: UnitOfWork, alert: AlertRow) -> Iterator[StepView]:
    query = select(events.c.id, events.c.received_at, events.c.fired_steps).where(
        _is_about(events.c.alert_id, alert), events.c.fired_steps.is_not(None)
    )
    for event_id, at, stored in work.execute(query.order_by(events.c.id)):
        for step in msgspec.convert(stored, list[FiredStep]):
            yield StepView(
                at=at, event_id=event_id, by=step.by, found=step.found, missing=step.missing
            )


def _upcoming(work: UnitOfWork, config: Config, alert: AlertRow) -> Iterator[Upcoming]:
    now, event = work.now(), event_from(alert.body)
    is_held = alert.inhibited_by is not None or config.silence_for(
        event, now, alert.id, alert.flap_id
    )
    if alert.state != FIRING or is_held or is_acknowledged(alert.acknowledged_at, now):
        return
    stored = work.execute(select(alerts.c.paging, alerts.c.clocks).where(alerts.c.id == alert.id))
    paging, clocks = msgspec.convert(
        tuple(stored.one()), tuple[Paging | None, dict[str, datetime] | None]
    )
    if paging is None or clocks is None:
        return
    _, plans = escalations_and_plans(config, event, paging, is_routed=bool(alert.told))
    for plan in plans:
        if plan.owner in paging.runs and plan.owner in clocks:
            ahead = upcoming(config.roster, plan, paging.runs[plan.owner], clocks[plan.owner])
            yield from (_describe(config, plan, one) for one in ahead)


def _describe(config: Config, plan: Plan, one: NextContact | NextStep) -> Upcoming:
    if isinstance(one, NextContact):
        page, by = one.page, plan.describe(one.page.step, one.page.round)
        text = f"{by}: {page.person} through {one.contact.channel}"
        return {"at": one.due_at, "text": text, "people": [page.person]}
    step = one.step
    found, _ = config.roster.recipients(step.names(PERSON), step.names(ROTA), one.due_at)
    people = [recipient.person.name for recipient in found]
    text = f"{plan.describe(step.number, one.round)}: {step.describe_targets()}"
    if step.names(ROTA):
        text += f" (by the rota as it is now: {', '.join(people) or 'no one'})"
    return {"at": one.due_at, "text": text, "people": people}


def _answer(work: UnitOfWork, alert: AlertRow, paging: AlertPaging, person: str) -> Answer:
    pages = [page for page in paging["pages"] if page["recipient"] == person]
    steps = [step for step in paging["steps"] if person in step["found"]]
    ahead = [one for one in paging["next"] if person in one["people"]]
    reasons = [
        *(
            Reason(at=one["at"], text=_what_step_did(one, person))
            for one in steps or paging["steps"]
        ),
        *_what_became_of_each(pages),
        *(
            Reason(at=one["at"], text=f"Next, unless someone responds: {one['text']}.")
            for one in ahead
        ),
    ]
    reasons.sort(key=itemgetter("at"))
    if not steps and not ahead:
        fired = [step["by"] for step in paging["steps"]]
        reasons += [
            Reason(at=None, text=one) for one in why_no_step_found(work, alert, person, fired)
        ]
    is_delivered = any(page["status"] is Status.DELIVERED for page in pages)
    summary = _summary(person, steps, is_delivered=is_delivered, is_ahead=bool(ahead))
    return {"person": person, "paged": is_delivered, "summary": summary, "reasons": reasons}


def _summary(person: str, steps: Sequence[StepView], *, is_delivered: bool, is_ahead: bool) -> str:
    if is_delivered:
        why = f": {steps[0]['found'][person]} ({steps[0]['by']})" if steps else ""
        return f"{person} was paged{why}."
    if steps:
        return f"{person} was chosen, but no page has been delivered."
    return f"{person} has not been paged yet." if is_ahead else f"{person} was not paged."


def _what_step_did(step: StepView, person: str) -> str:
    found = {person: step["found"][person]} if person in step["found"] else step["found"]
    whom = ", ".join(f"{name} ({reason})" for name, reason in found.items()) or "no one"
    text = "; ".join([f"{step['by']} chose {whom}", *step["missing"]])
    return f"{text[0].upper()}{text[1:]}."


def _what_became_of_each(pages: Sequence[DeliveryView]) -> list[Reason]:
    """Pages that waited together left as one message, so they make one line."""
    return list({(one["at"], one["text"]): one for one in map(_what_became_of, pages)}.values())


def _what_became_of(page: DeliveryView) -> Reason:
    detail = f" ({page['detail']})" if page["detail"] else ""
    at = page["finished_at"] or page["last_attempt_at"] or page["created_at"]
    return {"at": at, "text": f"Through {page['channel']}: {page['status']}{detail}."}
