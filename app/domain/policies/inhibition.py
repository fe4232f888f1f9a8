"""An inhibition mutes some alerts while another fires.

Both alerts must have the same inhibition key: a digest of the values that `equal` names.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

from marshmallow import fields

from app.base.fields import ModelSchema, Name, Text
from app.domain.events.model import Event
from app.domain.expressions.conditions import (
    Compiled,
    ConditionField,
    Selector,
    check_compiled,
    for_acting,
)
from app.domain.matching.fields import FieldNames, digest_of_values, values_of
from app.domain.sources.model import GUARDRAIL_SOURCE


@dataclass(frozen=True, kw_only=True)
class Inhibition:
    name: Annotated[str, Name()]
    description: Annotated[str, Text()] = ""
    while_firing: Annotated[str, ConditionField("The alerts that inhibit others.")]
    inhibit: Annotated[str, ConditionField("The alerts that are inhibited.")]
    equal: Annotated[
        Sequence[str], FieldNames("Both alerts must have these, with the same values.")
    ] = field(default_factory=list)
    enabled: Annotated[bool, fields.Boolean()] = True

    @cached_property
    def cause(self) -> Compiled:
        return for_acting(self.while_firing)

    @cached_property
    def target(self) -> Compiled:
        return for_acting(self.inhibit)

    def inhibition_key(self, event: Event) -> str | None:
        """None if it lacks one of the values: two alerts with no host are not on the same one."""
        values = values_of(self.equal, event)
        if not all(values):
            return None
        return digest_of_values([self.name, self.while_firing, self.equal, values])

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

    def keys_as_inhibitor(self, event: Event) -> dict[str, str]:
        """What an alert inhibits while it fires: each key, with its inhibition's name."""
        return _inhibition_keys(self._causes.matching(event), event)

    def keys_as_target(self, event: Event) -> dict[str, str]:
        """A firing alert that has one of these keys inhibits this event."""
        if event.source == GUARDRAIL_SOURCE:
            return {}
        return _inhibition_keys(self._targets.matching(event), event)

    @cached_property
    def _causes(self) -> Selector[Inhibition]:
        return Selector(((one, one.cause) for one in self._enabled), on_error=False)

    @cached_property
    def _targets(self) -> Selector[Inhibition]:
        return Selector(((one, one.target) for one in self._enabled), on_error=False)


def _inhibition_keys(inhibitions: list[Inhibition], event: Event) -> dict[str, str]:
    return {key: one.name for one in inhibitions if (key := one.inhibition_key(event))}
