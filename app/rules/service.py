"""Configuring rules."""

from typing import TypedDict

from app.access.roles import Actor, Permission
from app.domain.config import kinds
from app.domain.config.kinds import Spec
from app.domain.config.snapshot import Config
from app.domain.events.model import event_from
from app.domain.expressions.conditions import check_compiled
from app.domain.expressions.syntax import BadExpression
from app.domain.rules.model import Rule, names_job
from app.jobs.conditions import rule_objection
from app.jobs.rows import RuleRecord, action_of, find_job, plan_of, record_of, tidies_up
from app.pipeline.cancelled_jobs import cancel_unstarted_of
from app.resources.service import Resource
from app.store.runtime import UnitOfWork
from app.store.tables.jobs import JobRow


class RuleDetails(TypedDict):
    error: str | None
    record: RuleRecord | None


class Rules(Resource[Rule]):
    kind = kinds.RULE

    def permission_to_save(self, item: Rule) -> Permission:
        return Permission.EXECUTE if item.runs_job else Permission.CONFIGURE

    def merged(self, before: Spec, changes: Spec) -> Spec:
        if names_job(changes) and not names_job(before):
            # A rule that changes from notifying to running a job gets the default job guardrails.
            before = {name: value for name, value in before.items() if value is not None}
        return super().merged(before, changes)

    def validate(self, item: Rule) -> None:
        check_compiled("when", item.compiled)

    def saved(self, work: UnitOfWork, item: Rule) -> None:
        def objection(job: JobRow) -> str | None:
            if _is_tidying_up(work, job):
                return None
            job = job if job.run_id is None else find_job(work, job.run_id)
            assert job.event is not None
            event = event_from(job.event)
            return rule_objection(item, action_of(job), event, is_gated=job.is_gated)

        cancel_unstarted_of(work, "rule", item.name, objection)

    def removing(self, work: UnitOfWork, config: Config, item: Rule) -> None:
        def objection(job: JobRow) -> str | None:
            return None if _is_tidying_up(work, job) else "its rule was deleted"

        cancel_unstarted_of(work, "rule", item.name, objection)

    def details(self, work: UnitOfWork, actor: Actor, config: Config, item: Rule) -> RuleDetails:
        is_broken = isinstance(item.compiled, BadExpression)
        return {
            "error": str(item.compiled) if is_broken else None,
            "record": record_of(work, item.name, item.action.kind) if item.runs_job else None,
        }


rules = Rules()


def _is_tidying_up(work: UnitOfWork, job: JobRow) -> bool:
    if job.run_id is None:
        return False
    run = find_job(work, job.run_id)
    return tidies_up(work, run, plan_of(run).step_named(job.step))
