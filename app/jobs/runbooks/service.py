"""Configuring runbooks."""

from typing import TypedDict

from app.access.roles import Actor, Permission
from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.domain.expressions.conditions import check_compiled, for_acting
from app.domain.runbooks.model import Runbook
from app.resources.service import Resource
from app.store.runtime import UnitOfWork


class RunbookDetails(TypedDict):
    rules: list[str]


class Runbooks(Resource[Runbook]):
    kind = kinds.RUNBOOK
    permission = Permission.EXECUTE

    def validate(self, item: Runbook) -> None:
        for path, step in item.steps_by_path.items():
            if step.options.when:
                check_compiled(f"{path}.when", for_acting(step.options.when))

    def details(
        self, work: UnitOfWork, actor: Actor, config: Config, item: Runbook
    ) -> RunbookDetails:
        return {"rules": [rule.name for rule in config.rules.in_order if rule.runbook == item.name]}


runbooks = Runbooks()
