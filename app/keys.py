"""Keys derived from the master key, so that none of them is stored."""

import hmac


class Keyring:
    def __init__(self, master_key: str) -> None:
        self._master_key = master_key.strip().encode()

    def derive(self, purpose: str, *subject: str) -> str:
        """256 bits as hex. No derived key reveals another, or the master key."""
        message = "\0".join((purpose, *subject)).encode()
        return hmac.digest(self._master_key, message, "sha256").hex()

    @property
    def fingerprint(self) -> str:
        """Tells whether two processes hold the same master key."""
        return self.derive("fingerprint")[:16]
