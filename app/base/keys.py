"""Keys derived from the master key, so that none of them is stored."""

import hmac


class Keyring:
    def __init__(self, master_key: str, previous_key: str | None = None) -> None:
        self._master_key = master_key.strip().encode()
        # During a rotation, what the old key derived is still accepted.
        self.accepted = [self, Keyring(previous_key)] if previous_key else [self]

    def derive(self, purpose: str, *subject: str) -> str:
        """256 bits as hex. No derived key reveals another, or the master key."""
        message = "\0".join((purpose, *subject)).encode()
        return hmac.digest(self._master_key, message, "sha256").hex()

    @property
    def fingerprints(self) -> list[str]:
        return [keyring.derive("fingerprint")[:16] for keyring in self.accepted]

    def fits(self, fingerprints: list[str]) -> bool:
        """Whether a database that knows these keys is ours. One with no keys accepts any."""
        return not fingerprints or not set(fingerprints).isdisjoint(self.fingerprints)
