"""The kinds of named configuration, and the schemas that read them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from marshmallow import Schema, ValidationError

from app.channels.kinds import CHANNEL_KINDS
from app.fields import ModelSchema
from app.rules.model import RuleSchema
from app.sources.kinds import SOURCE_KINDS
from app.sources.netgroups import NetgroupSchema
from app.sources.rotation import RotationSchema

Spec = dict[str, Any]


@dataclass(frozen=True)
class ConfigKind:
    name: str
    # By the spec's own `kind`, or under "" when there is just one shape.
    schemas: Mapping[str, type[ModelSchema]]

    def load(self, spec: Spec) -> Any:
        return self._schema(spec.get("kind")).load(spec)

    def dump(self, item: Any) -> Spec:
        spec: Spec = self._schema(getattr(item, "kind", None)).dump(item)
        return spec

    def _schema(self, variant: Any) -> Schema:
        if "" in self.schemas:
            return _instance(self.schemas[""])
        if not isinstance(variant, str) or variant not in self.schemas:
            raise ValidationError({"kind": [f"Must be one of: {', '.join(self.schemas)}."]})
        return _instance(self.schemas[variant])


@cache
def _instance(schema: type[Schema]) -> Schema:
    return schema()


SOURCE = ConfigKind("source", SOURCE_KINDS)
CHANNEL = ConfigKind("channel", CHANNEL_KINDS)
NETGROUP = ConfigKind("netgroup", {"": NetgroupSchema})
RULE = ConfigKind("rule", {"": RuleSchema})
ROTATION = ConfigKind("rotation", {"": RotationSchema})

KINDS = {kind.name: kind for kind in (SOURCE, CHANNEL, NETGROUP, RULE, ROTATION)}
