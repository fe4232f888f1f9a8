"""Keeps an alert's words as plain text, and within a service's limits."""

import re
from bisect import bisect_right
from collections.abc import Callable
from urllib.parse import quote

import msgspec

from app.base.control_characters import CONTROLS

ELLIPSIS = "…"
LONGEST_LINK = 1000

_ZERO_WIDTH_SPACE = "\u200b"
_MENTION = re.compile(r"@(?=\w)")
_MARKDOWN = re.compile(r"[\\`*_~|<>#\[\]()!&:+=-]|(?<=[0-9])\.(?=\s)")
_WEB_ADDRESS = re.compile(r"https?://[^\s/?#]\S*", re.IGNORECASE)


def printable(text: str) -> str:
    return CONTROLS.sub("", "\n".join(text.splitlines()))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def without_mentions(text: str) -> str:
    return _MENTION.sub(f"@{_ZERO_WIDTH_SPACE}", text)


def without_chat_markup(text: str) -> str:
    """For a chat that has no escapes. <…> is a mention or a link there."""
    return without_mentions(text).replace("<", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}")


def without_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", without_mentions(text))


def without_encoded_words(text: str) -> str:
    """A mail header decodes =?…?=, which can hold a line break."""
    return text.replace("=?", f"={_ZERO_WIDTH_SPACE}?")


def utf16_units(text: str) -> int:
    """Services count characters in different ways, and none counts more than this."""
    return len(text.encode("utf-16-le")) // 2


def json_bytes(text: str) -> int:
    return len(msgspec.json.encode(text))


def truncated(
    text: str,
    limit: int,
    escape: Callable[[str], str] = str,
    size: Callable[[str], int] = utf16_units,
) -> str:
    """The escaped text, cut if need be. It is cut before escaping, so no escape is split."""
    text = text[: limit + 1]
    if size(whole := escape(text)) <= limit:
        return whole
    lengths = range(1, len(text))
    kept = bisect_right(lengths, limit, key=lambda length: size(escape(text[:length] + ELLIPSIS)))
    return escape(text[:kept] + ELLIPSIS)


def web_link(text: str) -> str | None:
    """An http or https address with nothing in it that could end a link's markup."""
    text = text.strip().replace(" ", "%20")
    if not _WEB_ADDRESS.fullmatch(text):
        return None
    link = quote(text, safe="%/:?#=&+,;$")
    # A link that is cut leads nowhere.
    return link if len(link) <= LONGEST_LINK else None


def short(text: str, limit: int) -> str:
    return truncated(one_line(text[: 4 * limit]), limit)
