"""Netgroups: the operator's names for address ranges."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import ip_network
from typing import Annotated, Any

from marshmallow import ValidationError, fields, validate

from app.base.egress.policy import Address
from app.base.fields import ModelSchema, Name
from app.base.settings import Network

AWAY = "away"


class Prefix(fields.String):
    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> Any:
        try:
            return ip_network(super()._deserialize(value, attr, data, **kwargs), strict=False)
        except ValueError:
            raise ValidationError("Write a range such as 192.168.1.0/24 or fd00::/8.") from None


@dataclass(frozen=True)
class Netgroup:
    name: Annotated[str, Name()]
    prefixes: Annotated[
        list[Network], fields.List(Prefix(), validate=validate.Length(min=1, max=256))
    ]


class NetgroupSchema(ModelSchema):
    model = Netgroup


def netgroup_of(address: Address, groups: Iterable[Netgroup]) -> str:
    """The group whose prefix most specifically contains the address."""
    containing = [
        (-prefix.prefixlen, group.name)
        for group in groups
        for prefix in group.prefixes
        if address in prefix
    ]
    return min(containing)[1] if containing else AWAY
