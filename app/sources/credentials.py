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
    # The current one first. There is a second while the master key is being rotated.
    tokens: list[str]
    signing_secrets: list[str]


class HookKeys:
    """Every source's and heartbeat's credentials, as of one revision."""

    def __init__(self, keyring: Keyring, config: Config) -> None:
        self.by_name = {name: _derive(keyring, config, s) for name, s in config.sources.items()}
        self.ping_tokens = {
            name: _tokens(keyring, "ping-token", name, config.rotation_count("heartbeat", name))
            for name in config.heartbeats
        }
        self.heartbeat_names = {
            token: name for name, tokens in self.ping_tokens.items() for token in tokens
        }
        everyone = self.by_name.values()
        derived = [value for one in everyone for value in one.tokens + one.signing_secrets]
        self.values = frozenset([*derived, *self.heartbeat_names])
        self._by_token = {
            token: one for one in everyone if not one.source.token_ref for token in one.tokens
        }
        self._by_reference = {one.source.token_ref: one for one in everyone if one.source.token_ref}

    def find(self, token: str, secrets: Secrets) -> Credentials | None:
        if token in self._by_token or len(token) < SHORTEST_OWN_TOKEN:
            return self._by_token.get(token)
        # A dictionary compares keyed hashes first, so the lookup leaks no prefix by its timing.
        return {secrets.get(ref): one for ref, one in self._by_reference.items()}.get(token)


@lru_cache(maxsize=2)
def hook_keys(keyring: Keyring, config: Config) -> HookKeys:
    return HookKeys(keyring, config)


def _derive(keyring: Keyring, config: Config, source: Source) -> Credentials:
    rotations = config.rotation_count("source", source.name)
    secrets = [
        one.derive("hook-signature", source.name, str(rotations)) for one in keyring.accepted
    ]
    return Credentials(source, _tokens(keyring, "hook-token", source.name, rotations), secrets)


def _tokens(keyring: Keyring, purpose: str, name: str, rotations: int) -> list[str]:
    return [one.derive(purpose, name, str(rotations))[:TOKEN_LENGTH] for one in keyring.accepted]
