"""How often a source's credentials were replaced. The count outlives the source."""

from dataclasses import dataclass

from marshmallow import fields

from app.fields import ModelSchema, Name


@dataclass(frozen=True)
class Rotation:
    name: str
    count: int


class RotationSchema(ModelSchema):
    model = Rotation
    name = Name(required=True)
    count = fields.Integer(required=True)
