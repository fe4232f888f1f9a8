"""An inhibition mutes some alerts while another fires.

Both alerts must have the same inhibition key: a digest of the values that `equal` names.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

from marshmallow import fields

from app.base.fields import Choice, ModelSchema, Name, Text, doc
from app.domain.events.model import Event
from app.domain.expressions.conditions import (
    Compiled,
    ConditionField,
    Selector,
    check_compiled,
    for_acting,
    result_of,
)
from app.domain.matching.fields import FieldNames, digest_of_values, values_of
from app.domain.sources.model import GUARDRAIL_SOURCE

OLDEST, ALERTMANAGER = "oldest", "alertmanager"

# In Alertmanager, an alert that meets both conditions is inhibited only by one that does not.
# So it looks for a second key, which only those inhibitors have.
_FOR_BOTH_SIDES = "both sides"


@dataclass(frozen=True, kw_only=True)
class Inhibition:
    name: Annotated[str, Name()]
    description: Annotated[str, Text()] = ""
    while_firing: Annotated[str, ConditionField("The alerts that inhibit others.")]
    inhibit: Annotated[str, ConditionField("The alerts that are inhibited.")]
    equal: Annotated[
        Sequence[str], FieldNames("Both alerts must have these, with the same values.")
    ] = field(default_factory=list)
    equal_if_missing: Annotated[
        bool, fields.Boolean(metadata=doc("A value that both alerts lack counts as the same."))
    ] = False
    overlap: Annotated[
        str,
        Choice(
            [OLDEST, ALERTMANAGER],
            metadata=doc(
                "When alerts could inhibit each other: send the oldest, or do as Alertmanager does."
            ),
        ),
    ] = OLDEST
    enabled: Annotated[bool, fields.Boolean()] = True

    @cached_property
    def cause(self) -> Compiled:
        return for_acting(self.while_firing)

    @cached_property
    def target(self) -> Compiled:
        return for_acting(self.inhibit)

    def keys_as_inhibitor(self, event: Event) -> list[str]:
        """For an event that meets `while_firing`."""
        if self.overlap == ALERTMANAGER and result_of(self.target, event) is not True:
            return self._key(event) + self._key(event, _FOR_BOTH_SIDES)
        return self._key(event)

    def keys_as_target(self, event: Event) -> list[str]:
        """For an event that meets `inhibit`."""
        if self.overlap == ALERTMANAGER and result_of(self.cause, event) is True:
            return self._key(event, _FOR_BOTH_SIDES)
        return self._key(event)

    def _key(self, event: Event, *marks: str) -> list[str]:
        values = values_of(self.equal, event)
        if not all(values) and not self.equal_if_missing:
            # Two alerts with no host are not on the same one.
            return []
        return [digest_of_values([self.name, self.while_firing, self.equal, values, *marks])]

    def validate(self) -> None:
        check_compiled("while_firing", self.cause)
        check_compiled("inhibit", self.target)


class InhibitionSchema(ModelSchema):
    model = Inhibition


class InhibitionSet:
    def __init__(self, inhibitions: Iterable[Inhibition]) -> None:
        self.in_order = sorted(inhibitions, key=lambda inhibition: inhibition.name)
        self._enabled = [inhibition for inhibition in self.in_order if inhibition.enabled]
        self.is_empty = not self._enabled
        self._as_in_alertmanager = {
            one.name for one in self._enabled if one.overlap == ALERTMANAGER
        }

    def keys_as_inhibitor(self, event: Event) -> dict[str, str]:
        """What an alert inhibits while it fires: each key, with its inhibition's name."""
        causes = self._causes.matching(event)
        return {key: one.name for one in causes for key in one.keys_as_inhibitor(event)}

    def keys_as_target(self, event: Event) -> dict[str, str]:
        """A firing alert that has one of these keys inhibits this event."""
        if event.source == GUARDRAIL_SOURCE:
            return {}
        targets = self._targets.matching(event)
        return {key: one.name for one in targets for key in one.keys_as_target(event)}

    def needs_uninhibited_inhibitor(self, event: Event, inhibition: str) -> bool:
        """Two alerts must not inhibit each other, or neither would be sent.

        So an alert that inhibits others can be inhibited only by one that is not inhibited itself.
        Alertmanager has no such rule.
        """
        own = self.keys_as_inhibitor(event).values()
        return bool(own) and not self._as_in_alertmanager.issuperset([inhibition, *own])

    @cached_property
    def _causes(self) -> Selector[Inhibition]:
        return Selector(((one, one.cause) for one in self._enabled), on_error=False)

    @cached_property
    def _targets(self) -> Selector[Inhibition]:
        return Selector(((one, one.target) for one in self._enabled), on_error=False)
