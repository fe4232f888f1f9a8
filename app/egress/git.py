"""The address policy, applied to git."""

import re
import shlex
from dataclasses import dataclass
from urllib.parse import urlsplit

from app.egress.policy import AddressPolicy, Destination, Refused, destination_of
from app.egress.resolver import checked_addresses, listed_for_curl

_SCP_STYLE = re.compile(r"(?:\w[\w.-]*@)?(?P<host>\w[\w.-]*):(?!//|:)[\w~/][^\s]*")


@dataclass(frozen=True)
class Remote:
    # None for a repository on the worker itself.
    destination: Destination | None
    is_ssh: bool = False
    has_credentials: bool = False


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
        return Remote(Destination(scp_style["host"], 22, True), is_ssh=True)
    raise Refused("Give an https://, ssh://, user@host:path or file:/// URL.")


def guarded_settings(url: str, policy: AddressPolicy) -> dict[str, str]:
    """git settings that let it reach the URL's checked addresses, and nothing else."""
    remote = remote_of(url)
    if remote.destination is None:
        return {"protocol.allow": "never", "protocol.file.allow": "always"}
    host, port = remote.destination.host, remote.destination.port
    addresses = checked_addresses(remote.destination, policy)
    if not addresses:
        raise Refused(f"The name {host} did not resolve.")
    if remote.is_ssh:
        options = ["BatchMode=yes", f"HostName={addresses[0]}", f"HostKeyAlias={host}"]
        ssh = shlex.join(["ssh", *(f"-o{option}" for option in options)])
        return {"protocol.allow": "never", "protocol.ssh.allow": "always", "core.sshCommand": ssh}
    settings = {
        "protocol.allow": "never",
        f"protocol.{urlsplit(url).scheme}.allow": "always",
        "http.followRedirects": "false",
        "http.proxy": "",
    }
    pins = listed_for_curl(host, port, addresses)
    return {**settings, "http.curloptResolve": pins[0]} if pins else settings
