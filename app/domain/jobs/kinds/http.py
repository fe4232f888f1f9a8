"""One HTTP request. It is never sent twice, and follows no redirect."""

import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Any
from urllib.parse import quote, urlsplit

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.egress.policy import Refused, destination_of
from app.base.fields import Choice, Duration, ModelSchema, Text, doc
from app.domain.headers import Headers, HeadersField, JobSecretHeaderSchema
from app.domain.jobs.action import JobAction
from app.domain.jobs.placeholders import names_in

# A scheme, a host without a parameter, and the character that ends the host.
_FIXED_ORIGIN = re.compile(r"https?://[^/?#{}]+[/?]", re.IGNORECASE)


def _check_url(url: str) -> None:
    try:
        destination_of(url)
    except Refused as refusal:
        raise ValidationError(str(refusal)) from None
    if "@" in urlsplit(url).netloc:
        raise ValidationError("The URL is shown to everyone. Put the login in a secret header.")


@dataclass(frozen=True, kw_only=True)
class HttpRequest(JobAction):
    parameter_fields = ("url", "body", "headers")

    kind: Annotated[str, Choice(["http"])]
    timeout: Annotated[
        timedelta, Duration("The job is stopped after this long.", "100ms", "7d")
    ] = timedelta(seconds=30)
    url: Annotated[str, Text(4096, validate=_check_url)]
    method: Annotated[
        str | None,
        Choice(
            ["GET", "POST", "PUT", "PATCH", "DELETE"],
            metadata=doc("By default GET, or POST if there is a body."),
        ),
    ] = None
    headers: Annotated[Headers, HeadersField(JobSecretHeaderSchema)] = field(default_factory=dict)
    body: Annotated[
        str | None,
        Text(
            32768,
            metadata=doc("JSON or other text. Anyone who can view can read it."),
            error_messages={"invalid": "Give the body as text. Put JSON in quotes."},
        ),
    ] = None
    expect_status: Annotated[
        Sequence[int],
        fields.List(
            fields.Integer(strict=True, validate=validate.Range(200, 599)),
            validate=validate.Length(max=100),
            metadata=doc("Any other status fails the job. By default, any 2xx."),
        ),
    ] = field(default_factory=list)

    @classmethod
    def check_template(cls, field: str, template: Any) -> None:
        if field == "url" and not _FIXED_ORIGIN.match(str(template)):
            raise ValidationError("A parameter can fill the URL's path or query, never its host.")
        if field == "headers" and isinstance(template, dict):
            secret_headers = [one for one in template.values() if not isinstance(one, str)]
            if names_in(secret_headers):
                raise ValidationError("A parameter cannot fill a secret header.")

    @classmethod
    def quote_parameter(cls, field: str, value: str) -> str:
        if field == "url":
            return quote(value, safe="")
        return json.dumps(value, ensure_ascii=False)[1:-1] if field == "body" else value

    @property
    def effective_method(self) -> str:
        return self.method or ("GET" if self.body is None else "POST")

    @property
    def request_line(self) -> str:
        return f"{self.effective_method} {self.url}"

    @property
    def key(self) -> str:
        return f"http:{hashlib.sha256(self.describe().encode()).hexdigest()[:16]}"

    def accepts(self, status: int) -> bool:
        return status in (self.expect_status or range(200, 300))

    def describe(self) -> str:
        parts = [self.request_line]
        for name, value in sorted(self.headers.items()):
            parts.append(f"header {name}: {value if isinstance(value, str) else value.describe()}")
        if self.body is not None:
            parts.append(f"body {self.body}")
        return ", ".join(parts)

    def describe_folder(self) -> str:
        return "the job worker's network"


class HttpRequestSchema(ModelSchema):
    model = HttpRequest

    class Meta:
        # It starts no process.
        exclude = ("env", "secret_env", "grace")

    @validates_schema
    def _has_no_body_with_get(self, action: dict[str, Any], **_: Any) -> None:
        if action["method"] == "GET" and action["body"] is not None:
            raise ValidationError("A GET has no body. Remove it, or change the method.", "body")
