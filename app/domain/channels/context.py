"""What a channel may read while it renders a message."""

from dataclasses import dataclass

from app.approvals.model import link_to
from app.keys import Keyring
from app.outbox.model import ApprovalNotice
from app.secrets import Secrets
from app.settings import Settings


class BadSecret(Exception):
    """The message names the reference, never the value."""


@dataclass(frozen=True)
class RenderContext:
    secrets: Secrets
    settings: Settings
    keyring: Keyring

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
