"""Configuring escalations."""

from app.config import kinds
from app.config.service import Resource
from app.escalations.model import Escalation
from app.expressions.conditions import check_compiled


class Escalations(Resource[Escalation]):
    kind = kinds.ESCALATION

    def check_itself(self, item: Escalation) -> None:
        check_compiled("when", item.compiled)


escalations = Escalations()
