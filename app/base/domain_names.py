"""Internationalised names and URLs, in the ASCII form that DNS, TLS and HTTP need."""

import re
from urllib.parse import quote

import idna

_ASCII_NAME = re.compile(r"[a-z0-9_.-]+")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_URL = re.compile(r"(?P<before>\w+://(?:[^/?#]*@)?)(?P<host>[^/?#:]*)(?P<after>.*)", re.DOTALL)


class BadName(ValueError):
    def __init__(self) -> None:
        super().__init__("The host's name is not a valid domain name.")


def ascii_host(host: str) -> str:
    """As a browser writes it. Python's own codec would turn faß.de into another name, fass.de."""
    if host.isascii():
        return host
    try:
        labels = idna.uts46_remap(host, std3_rules=False).split(".")
        # One by one, since a label such as _health is common, and IDNA forbids it.
        name = ".".join(one if one.isascii() else idna.alabel(one).decode() for one in labels)
    except ValueError:
        raise BadName from None
    # Some wide characters become a slash, a colon or an @.
    if not _ASCII_NAME.fullmatch(name):
        raise BadName
    return name


def ascii_url(url: str) -> str:
    """The host in its ASCII form, and the other characters outside ASCII percent-encoded."""
    if url.isascii():
        return url
    if parts := _URL.fullmatch(url):
        url = parts["before"] + ascii_host(parts["host"]) + parts["after"]
    return _NOT_ASCII.sub(lambda found: quote(found[0], errors="surrogateescape"), url)
