"""Send the alert to chosen channels."""

from dataclasses import dataclass
from typing import Annotated

from marshmallow import fields, validate

from app.base.fields import Choice, ModelSchema, Name


@dataclass(frozen=True)
class Notify:
    kind: Annotated[str, Choice(["notify"])]
    channels: Annotated[list[str], fields.List(Name(), validate=validate.Length(min=1, max=100))]


class NotifySchema(ModelSchema):
    model = Notify
