"""The headers that an operator adds to a request: plain text, or secrets by reference."""

import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.errors import Invalid
from app.base.fields import FullMatch, ModelSchema, SecretRef, Text, doc
from app.base.secret_fields import JobSecretRef
from app.base.secrets import PREFIX, REFERENCE_PATTERN, BadSecret, Secrets, read_secret, read_token

MOST_HEADERS = 32
LONGEST_VALUE = 4096

_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]{1,128}")
# These decide where a request goes and where it ends, or sign it.
_RESERVED = re.compile(
    "host|content-length|transfer-encoding|connection|keep-alive|upgrade|expect|te|trailer"
    "|proxy-.*|(tocsin|webhook)-(event-id|id|timestamp|signature)"
)
_ALWAYS_SECRET = ("authorization", "cookie")
_ONE_LINE = FullMatch("[ -~]*", "Write one line of plain ASCII.")


@dataclass(frozen=True, kw_only=True)
class SecretHeader:
    ref: Annotated[str, SecretRef("The secret that holds the value, or the password.")]
    prefix: Annotated[
        str | None,
        Text(256, validate=_ONE_LINE, metadata=doc("Goes before the secret, such as `Bearer `.")),
    ] = None
    username: Annotated[
        str | None,
        Text(
            256,
            validate=FullMatch(r"[^:\x00-\x1f\x7f]*", "Write one line, without a colon."),
            metadata=doc("For Basic authentication. The secret is then the password."),
        ),
    ] = None

    def value(self, secrets: Secrets) -> str:
        if self.username is None:
            return (self.prefix or "") + read_token(secrets, self.ref)
        login = f"{self.username}:{read_secret(secrets, self.ref)}"
        return f"Basic {b64encode(login.encode()).decode()}"

    def describe(self) -> str:
        """With the secret's name in the place of its value."""
        if self.username is None:
            return f"{self.prefix or ''}(the secret {self.ref})"
        return f"Basic {self.username}:(the secret {self.ref})"


class SecretHeaderSchema(ModelSchema):
    model = SecretHeader

    @validates_schema
    def _has_one_form(self, header: dict[str, Any], **_: Any) -> None:
        if header["prefix"] is not None and header["username"] is not None:
            raise ValidationError("Give either prefix or username.", "prefix")


@dataclass(frozen=True, kw_only=True)
class JobSecretHeader(SecretHeader):
    ref: Annotated[str, JobSecretRef("The secret that holds the value, or the password.")]


class JobSecretHeaderSchema(SecretHeaderSchema):
    model = JobSecretHeader


Headers = Mapping[str, str | SecretHeader]


class _HeaderValue(fields.Field[str | SecretHeader]):
    _plain = Text(LONGEST_VALUE, validate=_ONE_LINE)

    def __init__(self, secret_schema: type[SecretHeaderSchema]) -> None:
        self._secret = secret_schema()
        parts = {
            name: {"type": "string", **field.metadata}
            for name, field in self._secret.fields.items()
        }
        parts["ref"]["pattern"] = f"^{REFERENCE_PATTERN}$"
        secret = {
            "type": "object",
            "properties": parts,
            "required": ["ref"],
            "additionalProperties": False,
        }
        super().__init__(metadata={"oneOf": [{"type": "string"}, secret]})

    def _serialize(self, value: Any, attr: Any, obj: Any, **kwargs: Any) -> Any:
        if isinstance(value, str):
            return value
        return {name: part for name, part in self._secret.dump(value).items() if part is not None}

    def _deserialize(self, value: Any, attr: Any, data: Any, **kwargs: Any) -> str | SecretHeader:
        if isinstance(value, dict):
            try:
                header: SecretHeader = self._secret.load(value)
            except ValidationError as error:
                raise ValidationError(error.messages) from None
            return header
        if not isinstance(value, str) or not value.strip():
            raise ValidationError(f"Give text in quotes, or a secret as {{ref: {PREFIX}NAME}}.")
        if PREFIX in value:
            raise ValidationError(f"To send a secret's value, write {{ref: {PREFIX}NAME}}.")
        return self._plain.deserialize(value)


class HeadersField(fields.Dict):
    def __init__(self, secret_schema: type[SecretHeaderSchema] = SecretHeaderSchema) -> None:
        super().__init__(
            fields.String(validate=_check_name),
            _HeaderValue(secret_schema),
            validate=[validate.Length(max=MOST_HEADERS), _check_together],
            metadata=doc("Added to each request. Anyone who can view can read the plain ones."),
        )


def with_headers(own: dict[str, str], added: Headers, secrets: Secrets) -> dict[str, str]:
    """An added header replaces an own one of that name. Raises BadSecret."""
    replaced = {name.lower() for name in added}
    kept = {name: value for name, value in own.items() if name.lower() not in replaced}
    return kept | {
        name: value if isinstance(value, str) else value.value(secrets)
        for name, value in added.items()
    }


def validate_header_secrets(headers: Headers, secrets: Secrets) -> None:
    """Raise Invalid if a secret that this process can read does not fit in a header."""
    for name, header in headers.items():
        if isinstance(header, SecretHeader) and secrets.get(header.ref) is not None:
            try:
                header.value(secrets)
            except BadSecret as problem:
                raise Invalid(f"headers.{name}.ref", f"The {problem}.") from None


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise ValidationError("Write a header's name, such as X-Api-Key, without a colon or space.")
    if _RESERVED.fullmatch(name.lower()):
        raise ValidationError("Tocsin sets this header itself. Remove it.")


def _check_together(headers: Headers) -> None:
    seen = set()
    for name, value in headers.items():
        if name.lower() in seen:
            raise ValidationError(f"{name} is given twice. Capitals make no difference.")
        if name.lower() in _ALWAYS_SECRET and isinstance(value, str):
            raise ValidationError(f"{name} is a secret. Give it as {{ref: {PREFIX}NAME}}.")
        seen.add(name.lower())
