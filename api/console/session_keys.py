"""Keys derived from the session's token. The database holds only a digest of that token."""

from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet
from flask import session

from app.base.keys import Keyring


def session_digest(purpose: str, *subject: str) -> str:
    return Keyring(session["token"]).derive(purpose, *subject)


def session_cipher(purpose: str) -> Fernet:
    return Fernet(urlsafe_b64encode(bytes.fromhex(session_digest(purpose))))
