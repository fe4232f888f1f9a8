"""Configuring escalations."""

from app.domain.config import kinds
from app.domain.expressions.conditions import check_compiled
from app.domain.policies.escalation import Escalation
from app.resources.service import Resource


class Escalations(Resource[Escalation]):
    kind = kinds.ESCALATION

    def validate(self, item: Escalation) -> None:
        check_compiled("when", item.compiled)


escalations = Escalations()
