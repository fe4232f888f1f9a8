"""The kinds of check. `app.watch.checks.probers` has a prober for each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Any
from urllib.parse import urlsplit

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.domain_names import BadName, ascii_host
from app.base.egress.policy import Destination, Refused, destination_of
from app.base.fields import Choice, Duration, ModelSchema, Text, doc
from app.domain.headers import Headers, HeadersField
from app.domain.watches.check import Check, CheckSchema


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
        try:
            host = ascii_host(target)
        except BadName as problem:
            raise Refused(str(problem)) from None
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*|[0-9A-Fa-f.]*(:[0-9A-Fa-f.]*){2,}", host):
            raise Refused("Write a host's name or address, without a port.")
        return Destination(host, 0, is_encrypted=False)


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
            metadata=doc("By default, any 2xx or 3xx. A redirect that is listed is not followed."),
        ),
    ] = field(default_factory=list)
    expect_text: Annotated[
        str | None,
        Text(
            validate=validate.Length(min=1),
            metadata=doc("The first 1 MiB of the body must hold this text."),
        ),
    ] = None
    max_response_time: Annotated[
        timedelta | None, Duration("A slower answer counts as down.", "1ms", "10s")
    ] = None
    headers: Annotated[Headers, HeadersField()] = field(default_factory=dict)
    follow_redirects: Annotated[bool, fields.Boolean()] = True
    verify_tls: Annotated[bool, fields.Boolean()] = True

    @staticmethod
    def destination_of(target: str) -> Destination:
        destination = destination_of(target)
        if "@" in urlsplit(target).netloc:
            raise Refused("A target is shown to everyone, so it cannot hold credentials.")
        return destination


class HttpCheckSchema(CheckSchema):
    model = HttpCheck

    @validates_schema
    def _has_reachable_time_limit(self, check: dict[str, Any], **_: Any) -> None:
        if (limit := check["max_response_time"]) is not None and limit > check["timeout"]:
            problem = "This is longer than the timeout, so it has no effect. Raise the timeout."
            raise ValidationError(problem, "max_response_time")


CHECK_KINDS: dict[str, type[ModelSchema]] = {
    "tcp": TcpCheckSchema,
    "ping": PingCheckSchema,
    "http": HttpCheckSchema,
}
