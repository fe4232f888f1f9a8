"""The kinds of check. `app.watch.checks.probers` has a prober for each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated
from urllib.parse import urlsplit

from marshmallow import fields, validate

from app.base.egress.messages import ADDRESS_REFUSED, Response
from app.base.egress.policy import Destination, Refused, destination_of
from app.base.fields import Choice, ModelSchema, doc
from app.domain.watches.check import DOWN, UP, Answer, Check, CheckSchema


@dataclass(frozen=True, kw_only=True)
class TcpCheck(Check):
    kind: Annotated[str, Choice(["tcp"])]

    @staticmethod
    def destination_of(target: str) -> Destination:
        if not target.rpartition(":")[2].isdigit() or set(target) & set("/@?#"):
            raise Refused("Write host:port, such as db.lan:5432 or [fd00::1]:22.")
        return destination_of(f"https://{target}")


class TcpCheckSchema(CheckSchema):
    model = TcpCheck


@dataclass(frozen=True, kw_only=True)
class PingCheck(Check):
    kind: Annotated[str, Choice(["ping"])]

    @staticmethod
    def destination_of(target: str) -> Destination:
        if not re.fullmatch(
            r"[A-Za-z0-9][A-Za-z0-9_.-]*|[0-9A-Fa-f.]*(:[0-9A-Fa-f.]*){2,}", target
        ):
            raise Refused("Write a host's name or address, without a port.")
        return Destination(target, 0, is_encrypted=False)


class PingCheckSchema(CheckSchema):
    model = PingCheck


@dataclass(frozen=True, kw_only=True)
class HttpCheck(Check):
    kind: Annotated[str, Choice(["http"])]
    expect_status: Annotated[
        Sequence[int],
        fields.List(
            fields.Integer(strict=True, validate=validate.Range(100, 599)),
            validate=validate.Length(max=100),
            metadata=doc("By default, any 2xx or 3xx."),
        ),
    ] = field(default_factory=list)
    verify_tls: Annotated[bool, fields.Boolean()] = True

    @staticmethod
    def destination_of(target: str) -> Destination:
        destination = destination_of(target)
        if "@" in urlsplit(target).netloc:
            raise Refused("A target is shown to everyone, so it cannot hold credentials.")
        return destination

    def answer_to(self, response: Response) -> Answer:
        if response.failure == ADDRESS_REFUSED:
            return Answer(DOWN, f"{response.failure}: {response.detail}")
        if response.failure is not None:
            return Answer(DOWN, response.failure)
        is_expected = response.status in (self.expect_status or range(200, 400))
        result = UP if is_expected else DOWN
        return Answer(result, f"HTTP {response.status}", None, response.certificate_expires_at)


class HttpCheckSchema(CheckSchema):
    model = HttpCheck


CHECK_KINDS: dict[str, type[ModelSchema]] = {
    "tcp": TcpCheckSchema,
    "ping": PingCheckSchema,
    "http": HttpCheckSchema,
}
