"""Send the alert to chosen channels, and page chosen people."""

from dataclasses import dataclass, field
from typing import Annotated, Any

from marshmallow import validates_schema

from app.base.fields import Choice, ModelSchema
from app.domain.policies.plan import Channels, People, Rotas, check_names_someone


@dataclass(frozen=True)
class Notify:
    kind: Annotated[str, Choice(["notify"])]
    channels: Channels = field(default_factory=list)
    people: People = field(default_factory=list)
    rotas: Rotas = field(default_factory=list)


class NotifySchema(ModelSchema):
    model = Notify

    @validates_schema
    def _names_someone(self, action: dict[str, Any], **_: Any) -> None:
        check_names_someone(action)
