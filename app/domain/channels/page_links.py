"""The link in a message to one person, which acknowledges its alerts without signing in.

A token is the id of a row in `pages` and a signature, so the database holds no working link.
"""

import base64
import hmac
import re
from datetime import timedelta

from app.base.keys import Keyring

# Under /hook, so that it works wherever senders can reach Tocsin.
ACKNOWLEDGE_PATH = "/hook/ack"
LINK_LASTS = timedelta(hours=24)

_ID_BYTES = 8
_SIGNATURE_BYTES = 12
# Only letters and digits: a phone ends a link at punctuation, and chat reads it as markup.
_TOKEN = re.compile(r"[a-z2-7]{32}")


def acknowledge_link(public_url: str, keyring: Keyring, page_id: int) -> str:
    return f"{public_url}{ACKNOWLEDGE_PATH}/{_token(keyring, page_id)}"


def page_id_in(token: str, keyring: Keyring) -> int | None:
    """None unless this installation made the token."""
    if not _TOKEN.fullmatch(token):
        return None
    page_id = int.from_bytes(base64.b32decode(token.upper())[:_ID_BYTES], signed=True)
    is_ours = any(hmac.compare_digest(token, _token(one, page_id)) for one in keyring.accepted)
    return page_id if is_ours else None


def _token(keyring: Keyring, page_id: int) -> str:
    signature = bytes.fromhex(keyring.derive("page", str(page_id)))[:_SIGNATURE_BYTES]
    return base64.b32encode(page_id.to_bytes(_ID_BYTES, signed=True) + signature).decode().lower()
