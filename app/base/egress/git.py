"""The address policy, applied to git."""

import posixpath
import re
import shlex
from collections.abc import Callable
from urllib.parse import urljoin, urlsplit

from app.base.egress.git_url import remote_of
from app.base.egress.policy import AddressPolicy, Refused, destination_of
from app.base.egress.resolver import checked_addresses, listed_for_curl

_BEFORE_PATH = re.compile(r"\w+://[^/]*|[^/:]+:")
_FIRST_REQUEST = "/info/refs"


def guarded_settings(
    url: str, policy: AddressPolicy, host_key_name: Callable[[], str]
) -> dict[str, str]:
    """git settings that let it reach the URL's checked addresses, and nothing else.

    ssh is given an address, so `host_key_name` must say what known_hosts calls the server.
    """
    remote = remote_of(url)
    if remote.destination is None:
        return {"protocol.allow": "never", "protocol.file.allow": "always"}
    host, port = remote.destination.host, remote.destination.port
    addresses = checked_addresses(remote.destination, policy)
    if not addresses and (remote.is_ssh or not policy.lets_proxy_resolve(remote.destination)):
        raise Refused(f"The name {host} did not resolve.")
    if remote.is_ssh:
        options = ["BatchMode=yes", f"HostName={addresses[0]}", f"HostKeyAlias={host_key_name()}"]
        ssh = shlex.join(["ssh", *(f"-o{option}" for option in options)])
        return {"protocol.allow": "never", "protocol.ssh.allow": "always", "core.sshCommand": ssh}
    settings = {
        "protocol.allow": "never",
        f"protocol.{urlsplit(url).scheme}.allow": "always",
        "http.followRedirects": "false",
        "http.proxy": policy.proxy.url_for(host) or "",
    }
    pins = listed_for_curl(host, port, addresses) if addresses else []
    return {**settings, "http.curloptResolve": pins[0]} if pins else settings


def submodule_url(parent: str, written: str) -> str:
    """Where to fetch a submodule, given its parent's URL and the URL in .gitmodules."""
    if written.startswith(("./", "../")):
        path_start = _BEFORE_PATH.match(parent)
        server = path_start[0] if path_start else ""
        return server + posixpath.normpath(posixpath.join(parent.removeprefix(server), written))
    remote, parents = remote_of(written), remote_of(parent)
    if remote.destination is None and parents.destination is not None:
        raise Refused("A remote repository may not name a folder on the job worker.")
    is_same_server = remote.destination == parents.destination and not remote.is_ssh
    return _with_credentials_of(parent, written) if is_same_server else written


def redirected_url(url: str, location: str) -> str:
    """The repository's new URL, given where the server redirected git's first request."""
    target = urljoin(f"{url.rstrip('/')}{_FIRST_REQUEST}", location).partition("?")[0]
    old, new = destination_of(url), destination_of(target)
    if new.host != old.host:
        raise Refused(f"The server redirects to another host, {new.host}. Give the new URL.")
    if old.is_encrypted and not new.is_encrypted:
        raise Refused("The server redirects to plain http. Give an https URL that it serves.")
    if not target.endswith(_FIRST_REQUEST):
        raise Refused("The server redirects to a page that is not a repository. Check the URL.")
    return _with_credentials_of(url, target.removesuffix(_FIRST_REQUEST))


def _with_credentials_of(source: str, url: str) -> str:
    credentials, at, _ = urlsplit(source).netloc.rpartition("@")
    parts = urlsplit(url)
    if "@" in parts.netloc or not at:
        return url
    return parts._replace(netloc=f"{credentials}@{parts.netloc}").geturl()
