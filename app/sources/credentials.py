"""Hook tokens and signing secrets. They are derived, so a restore rebuilds them."""

from dataclasses import dataclass
from functools import lru_cache

from app.config.snapshot import Config
from app.keys import Keyring
from app.secrets import Secrets
from app.sources.model import Source

TOKEN_LENGTH = 20
SHORTEST_OWN_TOKEN = 16


@dataclass(frozen=True)
class Credentials:
    source: Source
    token: str
    signing_secret: str


class HookKeys:
    """Every source's and heartbeat's credentials, as of one revision."""

    def __init__(self, keyring: Keyring, config: Config) -> None:
        self.by_name = {
            name: _derive(keyring, source, config.rotation_count("source", name))
            for name, source in config.sources.items()
        }
        self.ping_tokens = {name: _ping_token(keyring, config, name) for name in config.heartbeats}
        self.heartbeat_names = {token: name for name, token in self.ping_tokens.items()}
        everyone = self.by_name.values()
        self.values = frozenset(v for one in everyone for v in (one.token, one.signing_secret))
        self.values |= frozenset(self.heartbeat_names)
        self._by_token = {one.token: one for one in everyone if not one.source.token_ref}
        self._by_reference = {one.source.token_ref: one for one in everyone if one.source.token_ref}

    def find(self, token: str, secrets: Secrets) -> Credentials | None:
        if token in self._by_token or len(token) < SHORTEST_OWN_TOKEN:
            return self._by_token.get(token)
        # A dictionary compares keyed hashes first, so the lookup leaks no prefix by its timing.
        return {secrets.get(ref): one for ref, one in self._by_reference.items()}.get(token)


@lru_cache(maxsize=2)
def hook_keys(keyring: Keyring, config: Config) -> HookKeys:
    return HookKeys(keyring, config)


def _derive(keyring: Keyring, source: Source, rotations: int) -> Credentials:
    subject = (source.name, str(rotations))
    return Credentials(
        source,
        token=keyring.derive("hook-token", *subject)[:TOKEN_LENGTH],
        signing_secret=keyring.derive("hook-signature", *subject),
    )


def _ping_token(keyring: Keyring, config: Config, heartbeat: str) -> str:
    rotations = config.rotation_count("heartbeat", heartbeat)
    return keyring.derive("ping-token", heartbeat, str(rotations))[:TOKEN_LENGTH]
