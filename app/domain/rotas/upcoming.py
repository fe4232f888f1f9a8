"""The contacts, steps and repeats that an alert has ahead of it."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from app.domain.alerts.paging import Page, Run
from app.domain.policies.plan import Plan, PlannedStep
from app.domain.rotas.person import Contact
from app.domain.rotas.roster import Roster


class NextContact(NamedTuple):
    due_at: datetime
    page: Page
    contact: Contact


class NextStep(NamedTuple):
    due_at: datetime
    step: PlannedStep
    round: int


def untried_contacts(roster: Roster, page: Page) -> list[Contact]:
    person = roster.people.get(page.person)
    return page.untried(person.contacts) if person else []


def repeat_due_at(plan: Plan, run: Run, began_at: datetime) -> datetime | None:
    if run.round > plan.repeat:
        return None
    return began_at + plan.steps[-1].after + plan.repeat_after


def upcoming(
    roster: Roster, plan: Plan, run: Run, began_at: datetime
) -> Iterator[NextContact | NextStep]:
    """What is left of this round, and the start of the next."""
    for page in run.pages:
        for contact in untried_contacts(roster, page):
            yield NextContact(page.began_at + contact.after, page, contact)
    for step in plan.steps_left(run.done):
        yield NextStep(began_at + step.after, step, run.round)
    if due_at := repeat_due_at(plan, run, began_at):
        yield NextStep(due_at, plan.steps[0], run.round + 1)
