"""Hook tokens and signing secrets. They are derived, so a restore rebuilds them."""

from dataclasses import dataclass
from functools import lru_cache

from app.base.errors import UnreadableConfig
from app.base.keys import Keyring
from app.base.secrets import Secrets
from app.domain.config.snapshot import Config
from app.domain.sources.model import Source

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
        self._unreadable_tokens = {
            token
            for kind, purpose in (("source", "hook-token"), ("heartbeat", "ping-token"))
            for name in config.names_without_stand_in(kind)
            for token in _tokens(keyring, purpose, name, config.rotation_count(kind, name))
        }
        everyone = self.by_name.values()
        derived = [value for one in everyone for value in one.tokens + one.signing_secrets]
        self.values = frozenset([*derived, *self.heartbeat_names, *self._unreadable_tokens])
        self._by_token = {
            token: one for one in everyone if not one.source.token_ref for token in one.tokens
        }
        self._by_reference = {one.source.token_ref: one for one in everyone if one.source.token_ref}
        self._has_lost_tokens = _has_lost_tokens(config)

    def find(self, token: str, secrets: Secrets) -> Credentials | None:
        if (found := self.holder_of(token, secrets)) is None:
            self._check_not_unreadable(token)
        return found

    def holder_of(self, token: str, secrets: Secrets) -> Credentials | None:
        """Looks only at sources whose configuration is readable."""
        if token in self._by_token or len(token) < SHORTEST_OWN_TOKEN:
            return self._by_token.get(token)
        # A dictionary compares keyed hashes first, so the lookup leaks no prefix by its timing.
        return {secrets.get(ref): one for ref, one in self._by_reference.items()}.get(token)

    def find_heartbeat(self, token: str) -> str | None:
        if token not in self.heartbeat_names:
            self._check_not_unreadable(token)
        return self.heartbeat_names.get(token)

    def _check_not_unreadable(self, token: str) -> None:
        """Answer 503 rather than 404, because senders do not retry a 404."""
        if self._has_lost_tokens or token in self._unreadable_tokens:
            raise UnreadableConfig(
                "The stored configuration for this address cannot be read. Try again shortly."
            )


@lru_cache(maxsize=2)
def hook_keys(keyring: Keyring, config: Config) -> HookKeys:
    return HookKeys(keyring, config)


def _has_lost_tokens(config: Config) -> bool:
    """Whether an unreadable item has a token that cannot be derived from its name."""
    sources = (
        config.unreadable["source", name] for name in config.names_without_stand_in("source")
    )
    return bool(config.names_without_stand_in("rotation")) or any(
        s.spec.get("token_ref") for s in sources
    )


def _derive(keyring: Keyring, config: Config, source: Source) -> Credentials:
    rotations = config.rotation_count("source", source.name)
    secrets = [
        one.derive("hook-signature", source.name, str(rotations)) for one in keyring.accepted
    ]
    return Credentials(source, _tokens(keyring, "hook-token", source.name, rotations), secrets)


def _tokens(keyring: Keyring, purpose: str, name: str, rotations: int) -> list[str]:
    return [one.derive(purpose, name, str(rotations))[:TOKEN_LENGTH] for one in keyring.accepted]
