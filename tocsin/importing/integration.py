"""One entry under `slack_configs` or the like, with the `global` section behind it."""

import re
from typing import Any

from tocsin.importing.blocks import Block
from tocsin.importing.result import Imported, Note
from tocsin.importing.secrets import Secret, secret_in

# It reads the alert, so it is Alertmanager's template, and not a deployment tool's.
_ALERT_TEMPLATE = re.compile(r"\{\{.*(?:\.(?:Common|Group|Alerts|Receiver|Status)|template )", re.S)


class Lost(Exception):
    """The integration cannot become a channel. The message says why."""


class Integration:
    """It remembers which keys were read, so that the others can be listed."""

    def __init__(self, imported: Imported, receiver: str, block: Block, defaults: Block) -> None:
        self._imported, self._defaults = imported, defaults
        self.receiver, self.block = receiver, block
        self.used = {"send_resolved", "http_config"}
        # An integration's own replaces the global one whole.
        self.has_own_http = block.get("http_config") is not None
        self.http = (block if self.has_own_http else defaults).child("http_config")

    def get(self, key: str, default_key: str = "") -> Any:
        self.used.add(key)
        return self.block.get(key) or self._defaults.get(default_key)

    def need(self, key: str, default_key: str = "") -> str:
        value = self.get(key, default_key)
        if not value or "{{" in value:
            raise Lost(f"Its {key} is {'a template' if value else 'missing'}.")
        return str(value)

    def find_secret(self, key: str, default_key: str = "") -> Secret | None:
        self.used |= {key, f"{key}_file"}
        if _ALERT_TEMPLATE.search(self.block.get(key) or ""):
            raise Lost(f"Its {key} is a template.")
        return secret_in(self.block, key) or secret_in(self._defaults, default_key)

    def secret(self, key: str, default_key: str = "") -> str:
        """Returns its reference."""
        if (found := self.find_secret(key, default_key)) is None:
            raise Lost(f"Its {key} is missing.")
        self.check_url(found.value)
        if secret_in(self.block, key):
            return self.keep(key, found)
        return self._imported.secrets.add(default_key, found, is_global=True)

    def keep(self, purpose: str, secret: Secret) -> str:
        return self._imported.secrets.add(f"{self.receiver} {purpose}", secret)

    def check_url(self, url: str | None) -> str | None:
        if url and url.lower().startswith("http://"):
            self.note("Plain HTTP is refused until its address is in TOCSIN_EGRESS_ALLOW.")
        return url

    def note(self, text: str, key: str = "", detail: str = "", *, is_loss: bool = False) -> None:
        note = Note(self.block.place_of(key), text, detail, self.receiver, is_loss)
        self._imported.notes.append(note)
