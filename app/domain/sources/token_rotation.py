"""How often a source's or a heartbeat's token was replaced. The count outlives its owner."""

from dataclasses import dataclass
from typing import Annotated

from marshmallow import fields

from app.base.fields import ModelSchema


@dataclass(frozen=True)
class Rotation:
    name: Annotated[str, fields.String()]
    count: Annotated[int, fields.Integer()]


class RotationSchema(ModelSchema):
    model = Rotation
