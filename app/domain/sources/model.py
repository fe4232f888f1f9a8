"""A source: a named sender, and the base of every kind of hook."""

import hmac
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated, Any, ClassVar, Protocol

from marshmallow import ValidationError, fields, validates

from app.base.errors import Unauthenticated
from app.base.fields import Duration, ModelSchema, Name, Text, doc
from app.base.secret_fields import SourceSecretRef
from app.domain.events.model import Event
from app.domain.sources.body import parse_json

SIGNATURE_HEADER = "X-Tocsin-Signature"

# Tocsin's own events use these names, so no configured source may use them.
DRIFT_SOURCE, JOB_SOURCE, GUARDRAIL_SOURCE = "drift", "job", "guardrail"
MONITOR_SOURCE, CHECK_SOURCE, HEARTBEAT_SOURCE = "monitor", "check", "heartbeat"
RESERVED_NAMES = (
    MONITOR_SOURCE,
    CHECK_SOURCE,
    HEARTBEAT_SOURCE,
    DRIFT_SOURCE,
    JOB_SOURCE,
    GUARDRAIL_SOURCE,
)


class Headers(Protocol):
    def get(self, name: str, /) -> str | None:
        """A header's value, whatever the case of its name."""


@dataclass(frozen=True, slots=True)
class Post:
    """One request to a hook."""

    token: str
    body: bytes
    headers: Headers
    peer: str
    # It came by the path that Prometheus adds.
    is_from_prometheus: bool = False
    # The JSON to read, if the route has already taken it out of the body.
    content: bytes | None = None


@dataclass(frozen=True)
class Unusable:
    """One entry of a body that is not an alert. The other entries are still accepted."""

    reason: str


@dataclass(frozen=True, kw_only=True)
class Source:
    name: Annotated[str, Name()]
    kind: str
    dedup_window: Annotated[
        timedelta, Duration("A repeat within this time is a duplicate.", longest="7d")
    ] = timedelta(minutes=5)
    resolve_after: Annotated[
        timedelta | None,
        Duration("Resolve an alert that has not been repeated for this long.", "1s"),
    ] = None
    require_signature: Annotated[bool, fields.Boolean(metadata=doc("Refuse unsigned posts."))] = (
        False
    )
    token_ref: Annotated[
        str | None,
        SourceSecretRef("Take the hook's token from this secret instead of deriving it."),
    ] = None
    # Only a WatchedSource can set these two.
    watchdog: str | None = None
    watchdog_timeout: timedelta = timedelta(hours=13)

    # Each post may be a new occurrence, so a repeat past the window notifies again.
    repeats_notify: ClassVar[bool] = False
    # It repeats every alert each minute, and one that it stops repeating has ended.
    resends: ClassVar[bool] = False
    # It may report a change to "down" for something that was down already.
    repeats_state_changes: ClassVar[bool] = False
    # Fields of the sender's body that are credentials, whatever they are called.
    secret_fields: ClassVar[frozenset[str]] = frozenset()
    keeps_raw_body: ClassVar[bool] = True
    # Added to the message about an unreadable body.
    body_advice: ClassVar[str] = "Send one complete JSON document."

    def is_signed(self, post: Post, secrets: list[str]) -> bool:
        """Whether the post has a signature. Raises Unauthenticated if it is wrong."""
        return has_signature(post, SIGNATURE_HEADER, secrets)

    def fields_to_redact(self, document: Any) -> frozenset[str]:
        return self.secret_fields

    def read(self, content: bytes) -> Any:
        return parse_json(content, self.body_advice)

    def events(self, document: Any, now: datetime) -> list[Event | Unusable]:
        raise NotImplementedError

    def why_ignored(self, document: Any) -> str | None:
        """Why a body gave no events. None if that needs no record, as for an empty batch."""
        return None


@dataclass(frozen=True, kw_only=True)
class WatchedSource(Source):
    """A sender that can keep an alert firing to show that it is alive."""

    watchdog: Annotated[
        str | None,
        Text(
            256,
            metadata=doc(
                "An always-firing alert. Tocsin alerts when it stops. Null turns this off."
            ),
        ),
    ] = "Watchdog"
    watchdog_timeout: Annotated[
        timedelta,
        Duration("The watchdog is overdue after this, unless it carries an end time.", "1s"),
    ] = Source.watchdog_timeout


class SourceSchema(ModelSchema):
    model: ClassVar[type[Source]] = Source

    @validates("name")
    def _not_reserved(self, name: str, **_: Any) -> None:
        if name.lower() in RESERVED_NAMES:
            raise ValidationError(f"Tocsin's own events use the name {name}. Choose another.")


def own_source(name: str) -> Source:
    """Tocsin raises its own events only on a change, so none is a duplicate."""
    return Source(name=name, kind=name, dedup_window=timedelta())


def has_signature(post: Post, header: str, secrets: list[str]) -> bool:
    """Raises Unauthenticated if it is wrong. It covers the bytes as sent, so none is unpacked."""
    signature = post.headers.get(header)
    if signature is None:
        return False
    if not is_signature_of(post.body, signature, secrets, prefix="sha256="):
        raise Unauthenticated(
            f"{header} does not match the body. Send sha256= and the hex HMAC-SHA256 of the exact"
            " bytes, after any compression, keyed with this source's signing_secret."
        )
    return True


def is_signature_of(message: bytes, signature: str, secrets: list[str], prefix: str = "") -> bool:
    given = signature.strip().lower().encode(errors="replace")
    expected = [prefix + hmac.digest(one.encode(), message, "sha256").hex() for one in secrets]
    return any(hmac.compare_digest(given, one.encode()) for one in expected)
