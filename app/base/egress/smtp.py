"""Guarded SMTP. Each mail has a thread, so a slow server holds up nothing else."""

import re
import smtplib
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cached_property
from queue import Empty, SimpleQueue

from app.base.egress.messages import (
    ADDRESS_REFUSED,
    CONNECTION_FAILED,
    NAME_NOT_RESOLVED,
    TLS_FAILED,
    Mail,
    MailResult,
    Tls,
)
from app.base.egress.policy import Address, AddressPolicy, Refused
from app.base.egress.resolver import checked_addresses
from app.base.egress.trust import TrustStore

# For each of a name's addresses but the last.
CONNECT_SECONDS = 3

_FULL_NAME = re.compile(r"(?:[A-Za-z0-9](?:[A-Za-z0-9-]*[A-Za-z0-9])?\.)+[A-Za-z][A-Za-z0-9-]+")


OnResult = Callable[[MailResult], None]


def _own_name(mail: Mail) -> str | None:
    """A strict server refuses a greeting that is not a full name, as a pod's host name is not."""
    names = (mail.public_host, socket.gethostname(), mail.message["From"].addresses[0].domain)
    return next(filter(_FULL_NAME.fullmatch, names), None)


class Mailer:
    """Use it from one thread at a time. Results are reported on that thread."""

    def __init__(self, policy: AddressPolicy, trust: TrustStore) -> None:
        self._policy = policy
        self._trust = trust
        self._ended: SimpleQueue[tuple[OnResult, MailResult]] = SimpleQueue()
        self._in_flight = 0

    @property
    def is_busy(self) -> bool:
        return self._in_flight > 0

    def start(self, mail: Mail, on_done: OnResult) -> None:
        context = self._context

        def send() -> None:
            self._ended.put((on_done, _try_to_send(mail, self._policy, context)))

        threading.Thread(target=send, name="mail", daemon=True).start()
        self._in_flight += 1

    def advance(self, patience: float) -> None:
        with suppress(Empty):
            on_done, result = self._ended.get(timeout=patience)
            self._in_flight -= 1
            on_done(result)

    @cached_property
    def _context(self) -> ssl.SSLContext:
        # smtplib's own default verifies nothing.
        return ssl.create_default_context(cafile=self._trust.path)


class _Session(smtplib.SMTP):
    """Talks over a socket that is already connected to a checked address."""

    def __init__(self, host: str, connection: socket.socket, own_name: str | None) -> None:
        self._connection = connection
        address = connection.getsockname()[0]
        literal = f"[IPv6:{address}]" if ":" in address else f"[{address}]"
        # Left to itself, smtplib would look this machine's name up, with no timeout.
        super().__init__(host, local_hostname=own_name or literal)

    def _get_socket(self, *_: object) -> socket.socket:
        return self._connection


def _try_to_send(mail: Mail, policy: AddressPolicy, context: ssl.SSLContext) -> MailResult:
    try:
        if not (addresses := checked_addresses(mail.server.destination, policy)):
            return MailResult(NAME_NOT_RESOLVED)
        deadline = time.monotonic() + mail.timeout.total_seconds()
        return _send(mail, _connect(addresses, mail.server.port, deadline), context, deadline)
    except Refused as refusal:
        return MailResult(ADDRESS_REFUSED, str(refusal))
    except smtplib.SMTPRecipientsRefused as error:
        return _refusal(min(code for code, _ in error.recipients.values()), error)
    except smtplib.SMTPResponseException as error:
        return _refusal(error.smtp_code, error)
    except smtplib.SMTPNotSupportedError as error:
        return MailResult("the server offers no STARTTLS, or no login", str(error))
    except ssl.SSLError as error:
        return MailResult(TLS_FAILED, str(error))
    except Exception as error:
        # Whatever happened, the caller is waiting for a result.
        return MailResult(CONNECTION_FAILED, repr(error))


def _refusal(code: int, error: Exception) -> MailResult:
    if not 400 <= code < 600:
        return MailResult(CONNECTION_FAILED, "the server does not speak SMTP")
    is_about_content = isinstance(error, smtplib.SMTPDataError) and code >= 500
    return MailResult(f"SMTP {code}", str(error)[:500], code, is_about_content)


def _connect(addresses: tuple[Address, ...], port: int, deadline: float) -> socket.socket:
    for address in addresses[:-1]:
        if time.monotonic() + 2 * CONNECT_SECONDS < deadline:
            with suppress(OSError):
                return socket.create_connection((str(address), port), CONNECT_SECONDS)
    return socket.create_connection((str(addresses[-1]), port), deadline - time.monotonic())


def _send(
    mail: Mail, connection: socket.socket, context: ssl.SSLContext, deadline: float
) -> MailResult:
    server = mail.server
    with ExitStack() as stack:
        stack.enter_context(connection).settimeout(mail.timeout.total_seconds())
        # A socket's timeout is for each read, so a server that trickles would outlast it.
        # The watchdog needs a copy, because TLS takes the original over.
        copy = stack.enter_context(connection.dup())
        watchdog = threading.Timer(deadline - time.monotonic(), _hang_up, [copy])
        watchdog.start()
        stack.callback(watchdog.cancel)
        if server.tls is Tls.IMPLICIT:
            connection = context.wrap_socket(connection, server_hostname=server.host)
        session = stack.enter_context(closing(_Session(server.host, connection, _own_name(mail))))
        if server.tls is Tls.STARTTLS:
            session.starttls(context=context)
        if mail.login is not None:
            session.login(*mail.login)
        refused = session.send_message(mail.message, to_addrs=mail.recipients)
        # The mail is accepted by now, even if QUIT fails.
        with suppress(OSError):
            session.putcmd("quit")
        return MailResult(refused={address: code for address, (code, _) in refused.items()})


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
