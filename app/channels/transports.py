"""What a worker lends to a channel for sending."""

from dataclasses import dataclass

from app.approvals.model import link_to
from app.egress.http import HttpClient
from app.egress.smtp import Mailer
from app.keys import Keyring
from app.outbox.model import ApprovalNotice
from app.secrets import Secrets
from app.settings import Settings


class BadSecret(Exception):
    """The message names the reference, never the value."""


@dataclass(frozen=True)
class Transports:
    http: HttpClient
    mail: Mailer
    secrets: Secrets
    settings: Settings
    keyring: Keyring

    @property
    def is_busy(self) -> bool:
        return self.http.is_busy or self.mail.is_busy

    def advance(self, patience: float) -> None:
        if self.http.is_busy:
            self.http.advance(patience)
            patience = 0
        if self.mail.is_busy:
            self.mail.advance(patience)

    def secret(self, reference: str) -> str:
        value = self.secrets.get(reference)
        if value is None:
            raise BadSecret(f"secret {reference} is not set on the worker")
        return value

    def token(self, reference: str) -> str:
        """A secret that goes into a URL or a header. Space around it comes from pasting."""
        token = self.secret(reference).strip()
        if not token.isascii() or not token.isprintable():
            raise BadSecret(f"secret {reference} must be one line of plain ASCII")
        return token

    def link_to(self, approval: ApprovalNotice) -> str:
        return link_to(self.settings.public_url, self.keyring, approval.id, approval.salt)
