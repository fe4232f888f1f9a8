"""A real SMTP server on loopback, and a channel that sends to it."""

import ssl
from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.waiting import free_port

PASSWORD = "a password for tests"


class Mailbox:
    def __init__(self):
        self.port = free_port()
        self.envelopes = []
        self.answers = []
        self.full = set()

    async def handle_RCPT(self, server, session, envelope, address, options):  # noqa: N802
        if address.startswith("gone@"):
            return "550 No such user"
        if address in self.full:
            return "452 Mailbox full"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.envelopes.append(envelope)
        return self.answers.pop(0) if self.answers else "250 OK"

    @property
    def mails(self):
        return [message_from_bytes(one.content, policy=policy.default) for one in self.envelopes]


@contextmanager
def running_mail_server(issuer, tls="starttls", name="localhost"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    issuer.issue_cert(name).configure_cert(context)
    options = {
        "starttls": {"tls_context": context, "require_starttls": True, "auth_required": True},
        "implicit": {"ssl_context": context, "auth_require_tls": False},
        "none": {},
    }[tls]
    mailbox = Mailbox()
    server = Controller(mailbox, "127.0.0.1", mailbox.port, authenticator=_check, **options)
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()


def _check(server, session, envelope, mechanism, login):
    return AuthResult(success=login == (b"tocsin", PASSWORD.encode()), handled=False)


def add_channel(world, port, expect=201, **more):
    spec = {
        "name": "mail",
        "kind": "email",
        "host": "localhost",
        "port": port,
        "from": "Tocsin é <tocsin@example.com>",
        "to": ["ops@example.com"],
        "username": "tocsin",
        "password_ref": world.secret("MAIL", PASSWORD),
        "group_wait": "0",
    }
    return world.post("/channels", {**spec, **more}, expect=expect)
