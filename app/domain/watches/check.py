"""A check: a kind of probe, an interval and targets. It is the base of every kind."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Final

from marshmallow import ValidationError, fields, validate, validates

from app.base.egress.policy import Address, Destination, Refused
from app.base.fields import Choice, Duration, ModelSchema, Name, Text, doc, labels_field
from app.domain.events.severity import CRITICAL, RANK

UP: Final = "up"
DOWN: Final = "down"
# The probe could not run, which says nothing about the target.
UNKNOWN: Final = "unknown"


@dataclass(frozen=True)
class Answer:
    result: str
    detail: str
    address: Address | None = None
    certificate_expires_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    kind: str
    targets: Sequence[str]
    interval: timedelta
    timeout: timedelta
    threshold: int
    fires_on: str
    severity: str
    labels: Mapping[str, str]
    enabled: bool

    @staticmethod
    def destination_of(target: str) -> Destination:
        """Raises Refused if the target is not written as this kind needs."""
        raise NotImplementedError


class CheckSchema(ModelSchema):
    name = Name(required=True)
    targets = fields.List(Text(400), required=True, validate=validate.Length(min=1, max=1000))
    interval = Duration(
        "The time between probes.", "100ms", "7d", load_default=timedelta(minutes=1)
    )
    timeout = Duration("For each probe.", "100ms", "10s", load_default=timedelta(seconds=2))
    threshold = fields.Integer(
        strict=True,
        load_default=3,
        validate=validate.Range(1, 100),
        metadata=doc("A new answer counts after this many in a row."),
    )
    fires_on = Choice([DOWN, UP], load_default=DOWN, metadata=doc("`up` watches for presence."))
    severity = Choice(RANK, load_default=CRITICAL)
    labels = labels_field()
    enabled = fields.Boolean(load_default=True)

    @validates("targets")
    def _are_written_right(self, targets: list[str], **_: Any) -> None:
        read: Callable[[str], Destination] = type(self).model.destination_of  # type: ignore[attr-defined]
        for number, target in enumerate(targets):
            try:
                read(target)
            except Refused as refusal:
                raise ValidationError({number: [str(refusal)]}) from None
