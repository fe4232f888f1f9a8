"""Removes secrets from text before it is stored, logged or shown."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any

import msgspec
import re2

MASK = "[redacted]"

# Masking anything shorter would damage ordinary words.
SHORTEST_KNOWN_VALUE = 6
# The start of a value is enough for a hint, and keeps the expression small.
_HINT_LENGTH = 64

# Plain "secret" is absent on purpose: Kubernetes alerts use it for the name of a Secret.
_STRONG_NAME = (
    r"pass(?:word|wd|phrase)|(?:api|access|secret|private|routing|signing)[_-]?key"
    r"|(?:client|api|app|signing|webhook|shared)[_-]?secret"
    r"|(?:api|access|auth|refresh|session|bot)[_-]?token"
)
_FIELD_NAME = rf"{_STRONG_NAME}|token|authorization|cookie|credentials?"
_QUOTED_OR_WORD = r"""(?P<secret>"[^"]+"|'[^']+'|[^\s"'&,;]+)"""

_KEY_FORMATS = (
    r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    r"\bgh[pousr]_[A-Za-z0-9]{30,}",
    r"\bgithub_pat_\w{30,}",
    r"\bglpat-[\w-]{20,}",
    r"\bxox[abeprs]-[A-Za-z0-9-]{10,}",
    r"\b[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    r"\bsk-[\w-]{32,}",
    r"\bAIza[\w-]{35}",
    r"\bwhsec_[A-Za-z0-9+/=]{24,}",
    r"\bhvs\.[\w-]{24,}",
    r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    r"\btocsin_[\w-]{43}",
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\z)",
)

# Each pattern's `secret` group is masked. Each has a hint: something that any text with
# a match also contains, even once it is escaped as JSON.
_PATTERNS = (
    (r"://(?P<secret>[^\s/?#]+)@", r"://[^ /?#]+@"),
    (r"\w:(?P<secret>\S+)@tcp\(", r"@tcp\("),
    (r"(?i)authorization\W{1,4}(?:(?:basic|bearer|token) +)(?P<secret>[^\s\"']+)", "authorization"),
    (r"(?i)\bbearer +(?P<secret>[a-z]*[0-9._~+/=-][\w.~+/=-]{6,}|[\w.~+/=-]{16,})", "bearer "),
    (rf"(?i)(?:{_STRONG_NAME})[\"']? *[=:] *{_QUOTED_OR_WORD}", _STRONG_NAME),
    (rf"(?i)token(?:=|[\"'] *: *){_QUOTED_OR_WORD}", "token"),
    (r"(?i)[?&](?:secret|key|sig|signature)=(?P<secret>[^\s\"'&]+)", "[?&](?:secret|key|sig)"),
    (r"/(?:hook|ping)/(?P<secret>[0-9a-f]{20})", "/hook/|/ping/"),
    (r"/hook/ack/(?P<secret>[a-z2-7]{20,})", "/hook/ack/"),
    (r"/approve/[0-9]+/(?P<secret>[\w-]{43})", "/approve/"),
    (r"/sign-in/link/(?P<secret>[\w-]{43})", "/sign-in/link/"),
    (r"hooks\.slack\.com/\w+/(?P<secret>[\w/]+)", r"hooks\.slack"),
    (r"/api/webhooks/[0-9]+/(?P<secret>[\w-]+)", "/api/webhooks/"),
    (r"/bot(?P<secret>[0-9]+:[\w-]{30,})", "/bot[0-9]"),
    *((f"(?P<secret>{key})", key.replace(r"\b", "").split("(?s:")[0]) for key in _KEY_FORMATS),
)

_EXPRESSIONS = [re2.compile(pattern) for pattern, _ in _PATTERNS]
_SENSITIVE_FIELD = re2.compile(rf"(?i)(?:{_FIELD_NAME})$")


class Redactor:
    def __init__(self, known_values: Iterable[str] = ()) -> None:
        # A job's output is redacted as it comes, so each line of a secret is a secret too.
        parts = {part for value in known_values for part in (value, *value.splitlines())}
        # Space around a pasted value is dropped before it is sent.
        parts |= {part.strip() for part in parts}
        long_enough = {part for part in parts if len(part) >= SHORTEST_KNOWN_VALUE}
        # Longest first, in case one secret contains another.
        self._known = sorted(long_enough, key=len, reverse=True)
        starts = sorted({value[:_HINT_LENGTH] for value in self._known})
        as_json = [msgspec.json.encode(start)[1:-1].decode() for start in starts]
        hints = [_FIELD_NAME, *(hint for _, hint in _PATTERNS)]
        hints += map(re2.escape, dict.fromkeys(starts + as_json))
        options = re2.Options()
        options.case_sensitive = False
        options.never_capture = True
        options.max_mem = 64 << 20
        self._hints = re2.compile("|".join(hints).encode(), options)

    def suspects(self, text: bytes) -> bool:
        """False when the text, plain or JSON, certainly holds nothing to redact."""
        return self._hints.search(text) is not None

    def text(self, text: str) -> str:
        if not self.suspects(text.encode()):
            return text
        for value in self._known:
            text = text.replace(value, MASK)
        for expression in _EXPRESSIONS:
            text = expression.sub(_mask_secret_group, text)
        return text

    def document(self, value: Any, also: Collection[str] = ()) -> Any:
        """A copy of parsed JSON without secrets. `also` names further fields to mask."""
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, list):
            return [self.document(item, also) for item in value]
        if isinstance(value, dict):
            return {
                self.text(name): MASK
                if item != "" and (name.lower() in also or _is_sensitive(name))
                else self.document(item, also)
                for name, item in value.items()
            }
        return value


@lru_cache(maxsize=4)
def redactor_for(*known_values: frozenset[str]) -> Redactor:
    return Redactor(frozenset().union(*known_values))


def _is_sensitive(field: str) -> bool:
    return _SENSITIVE_FIELD.search(field) is not None


def _mask_secret_group(match: Any) -> str:
    # Each pattern has one group. This RE2 binding finds spans by number only.
    start, end = match.span(1)
    text: str = match.string
    return text[match.start() : start] + MASK + text[end : match.end()]
