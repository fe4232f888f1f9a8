"""Where a git URL leads."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from app.base.domain_names import BadName, ascii_host, ascii_url
from app.base.egress.policy import Destination, Refused, destination_of

_SCP_STYLE = re.compile(r"(?:\w[\w.-]*@)?(?P<host>\w[\w.-]*):(?!//|:)[\w~/][^\s]*")


@dataclass(frozen=True)
class Remote:
    # None for a repository on the worker itself.
    destination: Destination | None
    is_ssh: bool = False
    has_credentials: bool = False


def ascii_remote(url: str) -> str:
    """The URL to give git, so that it reads the host as the address policy did."""
    if scp_style := _SCP_STYLE.fullmatch(url):
        return url[: scp_style.start("host")] + _scp_host(scp_style) + url[scp_style.end("host") :]
    return url if url.startswith(("/", "file:///")) else ascii_url(url)


def _scp_host(scp_style: re.Match[str]) -> str:
    try:
        return ascii_host(scp_style["host"])
    except BadName as problem:
        raise Refused(str(problem)) from None


def remote_of(url: str) -> Remote:
    if url.startswith(("/", "file:///")):
        return Remote(None)
    if url.startswith(("https://", "http://")):
        return Remote(destination_of(url), has_credentials="@" in urlsplit(url).netloc)
    if url.startswith("ssh://"):
        host = destination_of(url.replace("ssh", "https", 1)).host
        has_password = urlsplit(url).password is not None
        return Remote(Destination(host, 22, True), is_ssh=True, has_credentials=has_password)
    if scp_style := _SCP_STYLE.fullmatch(url):
        return Remote(Destination(_scp_host(scp_style), 22, True), is_ssh=True)
    raise Refused("Give an https://, ssh://, user@host:path or file:/// URL.")
