"""Slack's names for members and messages, and the link by which a member says who they are."""

import hmac
import re
from datetime import datetime, timedelta
from typing import NamedTuple

from app.base.keys import Keyring

MEMBER_PATTERN = r"[UW][A-Z0-9]{2,20}"
ROOM_PATTERN = r"[CDG][A-Z0-9]{2,20}"
TIMESTAMP_PATTERN = r"[0-9]{1,12}\.[0-9]{1,9}"

INVITATION_LASTS = timedelta(minutes=15)


class MessageId(NamedTuple):
    """Slack knows a message by its room and its timestamp."""

    room: str
    timestamp: str

    @classmethod
    def parse(cls, text: str) -> "MessageId":
        room, _, timestamp = text.partition("-")
        return cls(room, timestamp)

    @property
    def is_valid(self) -> bool:
        return re.fullmatch(f"{ROOM_PATTERN}-{TIMESTAMP_PATTERN}", str(self)) is not None

    @property
    def is_direct(self) -> bool:
        return self.room.startswith("D")

    def __str__(self) -> str:
        return f"{self.room}-{self.timestamp}"


class Asker(NamedTuple):
    """Who pressed a button, and where. As text, it is the key of the row that answers them."""

    room: str
    member: str

    @classmethod
    def parse(cls, text: str) -> "Asker":
        return cls(*text.split("-"))

    def __str__(self) -> str:
        return f"{self.room}-{self.member}"


def invitation_for(keyring: Keyring, member: str, issued_at: datetime) -> str:
    """Slack shows it to that member alone, so whoever has it is that member."""
    expiry = str(int((issued_at + INVITATION_LASTS).timestamp()))
    return f"{member}.{expiry}.{_signature(keyring, member, expiry)}"


def invited_member(keyring: Keyring, invitation: str, now: datetime) -> str | None:
    """None if Tocsin did not make the invitation, or it has expired."""
    parts = re.fullmatch(rf"({MEMBER_PATTERN})\.([0-9]{{1,12}})\.([0-9a-f]{{64}})", invitation)
    if parts is None:
        return None
    member, expiry, given = parts.groups()
    expected = (_signature(one, member, expiry) for one in keyring.accepted)
    is_ours = any(hmac.compare_digest(given, one) for one in expected)
    return member if is_ours and now.timestamp() < int(expiry) else None


def _signature(keyring: Keyring, member: str, expiry: str) -> str:
    return keyring.derive("slack invitation", member, expiry)
