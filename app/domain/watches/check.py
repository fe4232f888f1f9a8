"""A check: a kind of probe, an interval and targets. It is the base of every kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar, Final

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
    # None if the target did not answer.
    elapsed: timedelta | None = None

    @property
    def response_ms(self) -> float | None:
        return None if self.elapsed is None else round(self.elapsed.total_seconds() * 1000, 1)


@dataclass(frozen=True, kw_only=True)
class Check:
    name: Annotated[str, Name()]
    targets: Annotated[
        Sequence[str], fields.List(Text(400), validate=validate.Length(min=1, max=1000))
    ]
    interval: Annotated[timedelta, Duration("The time between probes.", "100ms", "7d")] = timedelta(
        minutes=1
    )
    timeout: Annotated[timedelta, Duration("The time limit for each probe.", "100ms", "10s")] = (
        timedelta(seconds=2)
    )
    threshold: Annotated[
        int,
        fields.Integer(
            strict=True,
            validate=validate.Range(1, 100),
            metadata=doc("The state changes after this many equal results in a row."),
        ),
    ] = 3
    fires_on: Annotated[
        str, Choice([DOWN, UP], metadata=doc("With `up`, it fires when the target answers."))
    ] = DOWN
    severity: Annotated[str, Choice(RANK)] = CRITICAL
    labels: Annotated[Mapping[str, str], labels_field()] = field(default_factory=dict)
    enabled: Annotated[bool, fields.Boolean()] = True
    kind: str

    @staticmethod
    def destination_of(target: str) -> Destination:
        """Raises Refused if the target is not written as this kind needs."""
        raise NotImplementedError


class CheckSchema(ModelSchema):
    model: ClassVar[type[Check]] = Check

    @validates("targets")
    def _check_targets(self, targets: list[str], **_: Any) -> None:
        for number, target in enumerate(targets):
            try:
                self.model.destination_of(target)
            except Refused as refusal:
                raise ValidationError({number: [str(refusal)]}) from None
