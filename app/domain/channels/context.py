"""What a channel may read while it renders a message."""

from dataclasses import dataclass

from app.base.keys import Keyring
from app.base.secrets import Secrets
from app.base.settings import Settings
from app.domain.channels.page_links import acknowledge_link
from app.domain.jobs.approval import link_to
from app.domain.messages.model import ApprovalNotice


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

    def acknowledge_link(self, page_id: int) -> str:
        """Whoever has it acts as the paged person, so it goes only to their own address."""
        return acknowledge_link(self.settings.public_url, self.keyring, page_id)
