"""A person starts a runbook for an alert."""

from dataclasses import replace
from typing import TypedDict

from sqlalchemy import select

from app.access.roles import Action, Actor, Permission
from app.alerts.service import find_alert
from app.base.errors import Conflict, Forbidden
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, Event, event_from
from app.domain.jobs.model import APPROVAL_TTL, NewJob, Origin
from app.domain.jobs.states import UNFINISHED
from app.domain.rules.model import Rule
from app.domain.runbooks.parameters import DoesNotFit
from app.domain.runbooks.run import RunPlan
from app.jobs.conditions import Condition
from app.jobs.gate import Gate
from app.jobs.rows import find_job
from app.jobs.runbooks.service import runbooks
from app.jobs.runbooks.views import RunView, present_run
from app.jobs.service import open_for_person
from app.pipeline.new_jobs import next_job_id
from app.store.db import Transaction
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.jobs import jobs


class OfferView(TypedDict):
    """A runbook that could be started for an alert."""

    runbook: str
    # The rule whose guardrails would apply.
    rule: str | None
    # Empty if the alert does not fit its parameters.
    will_run: list[str]
    actions: dict[str, Action]


@transactional
def start_run(
    work: UnitOfWork, actor: Actor, name: str, alert_id: int, skip_rule: bool = False
) -> RunView:
    actor.require(Permission.EXECUTE if skip_rule else Permission.RESPOND)
    config = work.config()
    runbook = runbooks.find(config, name)
    # The alert cannot end, and no rule can start this run, before the commit.
    work.advisory_lock(find_alert(work, alert_id).key)
    alert = find_alert(work, alert_id)
    event = event_from(alert.body)
    rule = None if skip_rule else _rules_by_runbook(config, event).get(name)
    if rule is None and not actor.may(Permission.EXECUTE):
        raise Forbidden(
            f"No rule runs {name} for this alert, so starting it needs the execute permission."
        )
    if alert.state != FIRING:
        raise Conflict(f"Alert {alert_id} has ended, so there is nothing to run it for.")
    try:
        plan = runbook.plan_for(event)
    except DoesNotFit as misfit:
        raise Conflict(_does_not_fit(misfit)) from None
    if under_way := _why_busy(work, plan):
        raise Conflict(under_way)
    origin = Origin(
        person=actor.name, alert_id=alert.id, alert_key=alert.key, event_id=alert.id, event=event
    )
    job = NewJob(id=next_job_id(work), action=plan, origin=origin, revision=config.revision)
    open_for_person(work, actor, config, _through(rule, job, event) if rule else job, "run.start")
    for refusal in Gate(work).refusals_by_id(job.id) if rule else ():
        if refusal.condition is not Condition.APPROVAL:
            # This also rolls back the new run.
            raise Conflict(f"{name} cannot start now: {refusal.reason}.")
    return present_run(work, actor, find_job(work, job.id))


@transactional
def list_offers(work: UnitOfWork, actor: Actor, alert_id: int) -> list[OfferView]:
    """Those that a matching rule runs. Someone who may execute also gets the others that fit."""
    actor.require(Permission.VIEW)
    config = work.config()
    if not config.runbooks or (alert := find_alert(work, alert_id)).state != FIRING:
        return []
    event = event_from(alert.body)
    rules, offers = _rules_by_runbook(config, event), list[OfferView]()
    for name, runbook in sorted(config.runbooks.items()):
        rule = rules.get(name)
        if rule is None and not actor.may(Permission.EXECUTE):
            continue
        try:
            plan = runbook.plan_for(event)
            will_run, obstacle = [step.describe() for step in plan.steps], _why_busy(work, plan)
        except DoesNotFit as misfit:
            will_run, obstacle = [], _does_not_fit(misfit)
        if rule or will_run:
            offers.append(
                {
                    "runbook": name,
                    "rule": rule.name if rule else None,
                    "will_run": will_run,
                    "actions": {"run": actor.action(Permission.RESPOND, obstacle)},
                }
            )
    return sorted(offers, key=lambda offer: offer["rule"] is None)


def _rules_by_runbook(config: Config, event: Event) -> dict[str, Rule]:
    """For each runbook, the first live rule that runs it for this event."""
    found: dict[str, Rule] = {}
    for rule, error in config.rules.matching(event):
        if rule.runbook is not None and rule.is_live and error is None:
            found.setdefault(rule.runbook, rule)
    return found


def _through(rule: Rule, job: NewJob, event: Event) -> NewJob:
    return replace(
        job,
        origin=replace(job.origin, rule=rule.name, cooldown_account=rule.cooldown_account(event)),
        require_approval=rule.require_approval,
        approval_ttl=rule.approval_ttl or APPROVAL_TTL,
        verify_within=rule.verify_within,
    )


def _why_busy(tx: Transaction, plan: RunPlan) -> str | None:
    same = select(jobs.c.id).where(jobs.c.key == plan.key, jobs.c.state.in_(UNFINISHED))
    run_id = tx.execute(same.limit(1)).scalar()
    return None if run_id is None else f"Run {run_id} of {plan.title} has not ended yet."


def _does_not_fit(misfit: DoesNotFit) -> str:
    return f"It cannot run for this alert: {misfit}."
