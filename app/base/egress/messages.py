"""HTTP requests and mails, and their answers, as plain values. Nothing here sends."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from email.message import EmailMessage
from enum import StrEnum

from app.base.egress.policy import Destination

DEFAULT_TIMEOUT = timedelta(seconds=15)

# Callers see only these, so that a channel cannot be used to map a network.
CONNECTION_FAILED = "connection failed"
TIMED_OUT = "no answer in time"
PROXY_FAILED = "no connection through the proxy"
TLS_FAILED = "TLS failed"
NAME_NOT_RESOLVED = "name did not resolve"
ADDRESS_REFUSED = "address not allowed"


@dataclass(slots=True)
class Head:
    """What a probe needs of an answer's status line and headers."""

    status: int = 0
    location: str = ""
    content_type: str = ""


# Takes the next part of an unpacked body, and returns whether it wants more.
BodyReader = Callable[[bytes], bool]


@dataclass(frozen=True)
class Probing:
    """Ask on a new connection, note the certificate and the time, and keep no body."""

    timeout: timedelta
    verifies_tls: bool
    # By time.monotonic. It replaces `timeout`, and also limits the name's lookup.
    deadline: float | None = None
    # Then the request needs TLS wherever a channel's would.
    has_secrets: bool = False
    # Without a reader, the connection is closed after the headers.
    reader_for: Callable[[Head], BodyReader | None] | None = None


@dataclass(slots=True)
class Request:
    """A POST, or without a body a GET."""

    url: str
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | None = None
    # A client serves probes or other requests, never both: its handles keep these options.
    probing: Probing | None = None
    # From the end of the name's lookup to the end of the answer. A probe has its own.
    timeout: timedelta = DEFAULT_TIMEOUT
    # In place of POST or GET.
    method: str | None = None


@dataclass(slots=True)
class Response:
    """A status, or the coarse `failure` that prevented one. `detail` is for the log only."""

    status: int = 0
    retry_after: timedelta | None = None
    # Only its beginning. It is never stored or shown.
    body: bytes = b""
    failure: str | None = None
    detail: str = ""
    # The rest is set only for a probe.
    certificate_expires_at: datetime | None = None
    location: str = ""
    elapsed: timedelta = timedelta()
    is_body_incomplete: bool = False


class Tls(StrEnum):
    STARTTLS = "starttls"
    IMPLICIT = "implicit"
    NONE = "none"


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    tls: Tls

    @property
    def destination(self) -> Destination:
        return Destination(self.host, self.port, is_encrypted=self.tls is not Tls.NONE)


@dataclass(frozen=True)
class Mail:
    server: MailServer
    login: tuple[str, str] | None = field(repr=False)
    message: EmailMessage
    recipients: list[str]
    # The first choice of a name for EHLO.
    public_host: str
    # From the end of the name's lookup to the last reply.
    timeout: timedelta


@dataclass(frozen=True)
class MailResult:
    """`failure` is coarse, and `detail` is for the log only."""

    failure: str | None = None
    detail: str = ""
    # The server's reply, if that is what failed.
    code: int = 0
    # The server took the recipients, and then refused the text permanently.
    is_about_content: bool = False
    # The reply to each recipient that the server refused while it accepted the mail for others.
    refused: dict[str, int] = field(default_factory=dict)
