"""A field's class says what its secret is for. A plain SecretRef is for a receiver."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from app.base.field_values import values_in
from app.base.fields import SecretRef


class Purpose(StrEnum):
    # It goes to, or signs for, an address that anyone with the configure permission can choose.
    RECEIVER = "receiver"
    JOB = "job"
    SOURCE = "source"


class JobSecretRef(SecretRef):
    """A secret that a job gets."""


class SourceSecretRef(SecretRef):
    """A secret that lets a sender in."""


class SecretUse(NamedTuple):
    path: str
    reference: str
    purpose: Purpose
    may_be_unset: bool = False


def secrets_in(item: object) -> Iterator[SecretUse]:
    """Every secret that a configuration item or a job's action names."""
    for path, field, reference in values_in(item, SecretRef):
        yield SecretUse(path, reference, _purpose_of(field), field.may_be_unset)


def _purpose_of(field: SecretRef) -> Purpose:
    if isinstance(field, JobSecretRef):
        return Purpose.JOB
    return Purpose.SOURCE if isinstance(field, SourceSecretRef) else Purpose.RECEIVER
