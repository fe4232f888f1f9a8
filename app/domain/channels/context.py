"""What a channel may read while it renders a message."""

from dataclasses import dataclass

from app.base.keys import Keyring
from app.base.secrets import Secrets, read_secret, read_token
from app.base.settings import Settings
from app.domain.channels.page_links import acknowledge_link
from app.domain.jobs.approval import link_to
from app.domain.messages.model import ApprovalNotice


@dataclass(frozen=True)
class RenderContext:
    secrets: Secrets
    settings: Settings
    keyring: Keyring

    def secret(self, reference: str) -> str:
        return read_secret(self.secrets, reference)

    def token(self, reference: str) -> str:
        return read_token(self.secrets, reference)

    def link_to(self, approval: ApprovalNotice) -> str:
        return link_to(self.settings.public_url, self.keyring, approval.id, approval.salt)

    def acknowledge_link(self, page_id: int) -> str:
        """Whoever has it acts as the paged person, so it goes only to their own address."""
        return acknowledge_link(self.settings.public_url, self.keyring, page_id)
