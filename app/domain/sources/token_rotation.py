"""How often a source's or a heartbeat's token was replaced. The count outlives its owner."""

from dataclasses import dataclass

from marshmallow import fields

from app.base.fields import ModelSchema


@dataclass(frozen=True)
class Rotation:
    name: str
    count: int


class RotationSchema(ModelSchema):
    model = Rotation
    name = fields.String(required=True)
    count = fields.Integer(required=True)
