"""An approval's states and its link. An approval has the same id as its job."""

import base64
import hmac
from enum import StrEnum

from app.base.keys import Keyring


class ApprovalState(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    EXPIRED = "expired"
    WITHDRAWN = "withdrawn"


def link_token(keyring: Keyring, approval_id: int, salt: str) -> str:
    """Derived from the master key, so a reminder has the same link and the database has none.

    The salt stops an old link from working for a new job that gets the same id after a restore.
    """
    key = bytes.fromhex(keyring.derive("approval", str(approval_id), salt))
    return base64.urlsafe_b64encode(key).decode().rstrip("=")


def link_to(public_url: str, keyring: Keyring, approval_id: int, salt: str) -> str:
    return f"{public_url}/approve/{approval_id}/{link_token(keyring, approval_id, salt)}"


def is_link_token(token: str, keyring: Keyring, approval_id: int, salt: str) -> bool:
    expected = [link_token(one, approval_id, salt) for one in keyring.accepted]
    return any(hmac.compare_digest(token.encode(), one.encode()) for one in expected)
