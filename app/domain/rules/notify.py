"""Send the alert to chosen channels."""

from dataclasses import dataclass

from marshmallow import fields, validate

from app.base.fields import Choice, ModelSchema, Name


@dataclass(frozen=True)
class Notify:
    kind: str
    channels: list[str]


class NotifySchema(ModelSchema):
    model = Notify
    kind = Choice(["notify"], required=True)
    channels = fields.List(Name(), required=True, validate=validate.Length(min=1, max=100))
