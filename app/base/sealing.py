"""Authenticated encryption, under a key that the master key derives for one purpose and subject."""

import os
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from app.base.keys import Keyring

_NONCE_BYTES = 12


def seal(keyring: Keyring, purpose: str, subject: str, content: bytes) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + _cipher(keyring, purpose, subject).encrypt(nonce, content, None)


def unseal(keyring: Keyring, purpose: str, subject: str, sealed: bytes) -> bytes | None:
    """None if it was changed, or was sealed for another subject or with another master key."""
    nonce, encrypted = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
    for one in keyring.accepted:
        # The ValueError is for something too short to have a nonce.
        with suppress(InvalidTag, ValueError):
            return _cipher(one, purpose, subject).decrypt(nonce, encrypted, None)
    return None


def _cipher(keyring: Keyring, purpose: str, subject: str) -> AESGCM:
    return AESGCM(bytes.fromhex(keyring.derive(purpose, subject)))
