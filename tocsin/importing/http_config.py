"""An integration's `http_config`: how it signs in, and how it connects."""

import re
from base64 import b64encode
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from tocsin.importing.blocks import Block
from tocsin.importing.integration import Integration, Lost
from tocsin.importing.secrets import Secret, secret_in

_NAMES_A_CREDENTIAL = re.compile("auth|key|token|secret|pass|sig|cookie|cred|jwt|session", re.I)
_ORDINARY_WORDS = re.compile(r"[A-Za-z][a-z ./_+-]{0,30}[0-9]{0,2}")


class Header(NamedTuple):
    secret: Secret
    # What the channel's header has beside its `ref`.
    options: Mapping[str, str] = {}


def bearer_token(http: Block) -> Secret | None:
    return secret_in(http.child("authorization"), "credentials") or secret_in(http, "bearer_token")


def headers_of(http: Block) -> dict[str, Header | str]:
    headers: dict[str, Header | str] = {}
    for name in (listed := http.child("http_headers")):
        header = listed.child(name)
        plain, hidden, files = map(header.words, ("values", "secrets", "files"))
        if files:
            headers[name] = Header(Secret(header.place, None, f"the content of {', '.join(files)}"))
        elif plain or hidden:
            value = ", ".join(plain + hidden)
            secret = Header(Secret(header.place, value, f"the header {name}"))
            headers[name] = value if not hidden and _is_ordinary(name, value) else secret
    if token := bearer_token(http):
        scheme = http.child("authorization").get("type") or "Bearer"
        headers["Authorization"] = Header(token, {"prefix": f"{scheme} "})
    elif basic := http.child("basic_auth"):
        empty = Secret(basic.place, "", "nothing")
        user, password = (secret_in(basic, key) or empty for key in ("username", "password"))
        headers["Authorization"] = _basic(user, password)
    return headers


def without_login(url: Secret) -> tuple[Secret, dict[str, Header]]:
    """Alertmanager sends a URL's user and password as Basic authentication."""
    parts = urlsplit(url.value or "")
    if parts.username is None:
        return url, {}
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    user = Secret(url.place, unquote(parts.username), "the URL's user")
    password = Secret(url.place, unquote(parts.password or ""), "the URL's password")
    login = {"Authorization": _basic(user, password)}
    return Secret(url.place, bare, f"{url.description}, without its login"), login


def check_connection(entry: Integration) -> None:
    """Raises Lost if the receiver would refuse Tocsin."""
    http = entry.http
    tls = http.child("tls_config")
    if http.get("oauth2"):
        raise Lost("Tocsin cannot sign in with OAuth 2.")
    if tls.get("cert") or tls.get("cert_file"):
        raise Lost("Tocsin cannot present a client certificate.")
    check_trust(entry, tls)
    if http.get("proxy_url") or http.flag("proxy_from_environment"):
        entry.note("It used a proxy. Set TOCSIN_PROXY_URL.", "http_config")


def check_trust(entry: Integration, tls: Block) -> None:
    if tls.flag("insecure_skip_verify") or any(map(tls.get, ("ca", "ca_file", "server_name"))):
        entry.note("Its certificate must match its host, and be trusted: see TOCSIN_CA_BUNDLE.")


def _is_ordinary(name: str, value: str) -> bool:
    """People put keys under `values` too. But a word that is a secret is redacted from labels."""
    return not _NAMES_A_CREDENTIAL.search(name) and bool(_ORDINARY_WORDS.fullmatch(value))


def _basic(user: Secret, password: Secret) -> Header:
    if user.value and password.value != "":
        return Header(password, {"username": user.value})
    # With no password, the user's name is the key.
    value = None
    if user.value is not None and password.value is not None:
        value = b64encode(f"{user.value}:{password.value}".encode()).decode()
    description = f"the base64 of USER:PASSWORD ({user.description}, and {password.description})"
    return Header(Secret(password.place, value, description), {"prefix": "Basic "})
