"""A rule: a condition, an action, and the guardrails that bound it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from marshmallow import fields, validate

from app.events.model import FIRING, STATUSES
from app.expressions.compiling import LONGEST_EXPRESSION
from app.expressions.expression import Expression
from app.expressions.syntax import BadExpression
from app.fields import Choice, Duration, ModelSchema, Name, Text, doc
from app.rules.notify import Notify, NotifySchema

LIVE, SHADOW = "live", "shadow"
LONGEST_COOLDOWN = "30d"


@dataclass(frozen=True, kw_only=True, eq=False)
class Rule:
    name: str
    when: str
    action: Notify
    description: str = ""
    enabled: bool = True
    mode: str = LIVE
    sources: Sequence[str] = ()
    on: str = FIRING
    priority: int = 100
    stop: bool = False
    cooldown: timedelta | None = None
    daily_cap: int | None = None

    @cached_property
    def compiled(self) -> Expression | BadExpression:
        """A stored rule may stop compiling after an upgrade, so the error is a value too."""
        try:
            # A rule that only routes messages must not lose a page over a missing label.
            return Expression(self.when, missing_is_empty=True)
        except BadExpression as problem:
            return problem

    @property
    def is_live(self) -> bool:
        return self.mode == LIVE

    @cached_property
    def is_guarded(self) -> bool:
        return bool(self.cooldown or self.daily_cap)

    @cached_property
    def account(self) -> str:
        """The name that its actions are counted under. A shadow run has its own."""
        return self.name if self.is_live else f"{self.name} (shadow)"


class RuleSchema(ModelSchema):
    model = Rule
    name = Name(required=True)
    description = Text(load_default="")
    when = Text(LONGEST_EXPRESSION, required=True, metadata=doc("A CEL condition over `event`."))
    action = fields.Nested(NotifySchema, required=True)
    enabled = fields.Boolean(load_default=True)
    mode = Choice(
        [LIVE, SHADOW], load_default=LIVE, metadata=doc("A shadow rule decides, but does not act.")
    )
    sources = fields.List(
        Name(),
        load_default=list,
        validate=validate.Length(max=100),
        metadata=doc("Only events from these; empty means all."),
    )
    on = Choice(STATUSES, load_default=FIRING)
    priority = fields.Integer(
        strict=True,
        load_default=Rule.priority,
        validate=validate.Range(-(10**9), 10**9),
        metadata=doc("Lower numbers act first; names break ties."),
    )
    stop = fields.Boolean(
        load_default=False, metadata=doc("If it matches, later rules do not act.")
    )
    cooldown = Duration(
        "The least time between two actions.", longest=LONGEST_COOLDOWN, load_default=None
    )
    daily_cap = fields.Integer(
        strict=True,
        load_default=None,
        validate=validate.Range(1, 10**9),
        metadata=doc("The most actions in any 24 hours."),
    )
