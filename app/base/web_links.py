"""Makes a sender's link one that a strict client accepts."""

import re
from functools import lru_cache
from urllib.parse import quote

_LINK = re.compile(
    r"(https?://(?:[\w.~-]+|\[[0-9a-f:.]+\])(?::\d*)?)([/?][^#]*)?(?:(#)(.*))?",
    re.ASCII | re.DOTALL | re.IGNORECASE,
)
_LONE_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")
_ALLOWED = "%/?:@!$&'()*+,;="


# The alerts of one rule share a link.
@lru_cache(maxsize=1024)
def as_web_link(text: str) -> str:
    """With what RFC 3986 forbids escaped. Empty if it is not an http or https address."""
    if not (link := _LINK.fullmatch(text)):
        return ""
    origin, path, mark, fragment = link.groups("")
    return origin + _escaped(path) + mark + _escaped(fragment)


def _escaped(text: str) -> str:
    return quote(_LONE_PERCENT.sub("%25", text), safe=_ALLOWED)
