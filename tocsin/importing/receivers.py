"""Each integration of a receiver becomes a channel that gets only what rules send."""

import re
from collections.abc import Callable
from email.utils import formataddr, getaddresses

from tocsin.importing.blocks import Block, reading
from tocsin.importing.http_config import (
    bearer_token,
    check_connection,
    check_trust,
    headers_of,
    without_login,
)
from tocsin.importing.integration import Integration, Lost
from tocsin.importing.pushover import pushover
from tocsin.importing.result import Imported, Spec

_SLACK_METHOD = "/chat.postMessage"
_SLACK_CHANNEL = re.compile(r"[#@]?[\w.-]{1,80}")
_RESOLVES_ARE_OFF_BY_DEFAULT = ("slack", "email")


def integrations_of(receiver: Block) -> list[tuple[str, Block]]:
    return [
        (key, block)
        for key in receiver
        if key.endswith("_configs")
        for block in receiver.children(key)
    ]


def gets_alertmanagers_body(channel: Spec) -> bool:
    return channel.get("format") == "alertmanager"


def channels_of(imported: Imported, receiver: Block, defaults: Block) -> list[Spec]:
    """Without names or grouping, which each route adds."""
    for key in receiver:
        if key not in ("name", "labels") and not key.endswith("_configs"):
            raise ValueError(f"A receiver has no field {key}")
    channels = []
    for key, block in integrations_of(receiver):
        entry = Integration(imported, receiver["name"], block, defaults)
        try:
            with reading(block.place):
                channels.append(_converted(entry, key))
        except Lost as reason:
            entry.note(str(reason), is_loss=True)
    return channels


def _converted(entry: Integration, key: str) -> Spec:
    if key not in _KINDS:
        raise Lost(f"Tocsin has no channel for {key}.")
    if key != "email_configs":
        check_connection(entry)
    spec = {name: value for name, value in _KINDS[key](entry).items() if value is not None}
    kind = spec["kind"]
    has_own_login = key in ("webhook_configs", "email_configs") or "token_ref" in spec
    if not has_own_login and headers_of(entry.http):
        entry.note("Its headers and login are not sent. Check that it accepts a test message.")
    if not entry.block.flag("send_resolved", default=kind not in _RESOLVES_ARE_OFF_BY_DEFAULT):
        if kind == "webhook":
            spec["send_resolved"] = False
        else:
            entry.note("It now gets resolves too.", "send_resolved")
    if timeout := entry.get("timeout"):
        spec |= {} if timeout in ("0", "0s") else {"timeout": timeout}
    if unused := [name for name, value in entry.block.items() if value and name not in entry.used]:
        text = "Some options are left out." if kind == "webhook" else "It gets Tocsin's own layout."
        entry.note(text, unused[0], f"Not carried over: {', '.join(unused)}.")
    return spec


def _webhook(entry: Integration) -> Spec:
    if entry.get("payload"):
        raise Lost("Its payload is a Go template. Write it again as a webhook's body.")
    if (url := entry.find_secret("url")) is None:
        raise Lost("Its url is missing.")
    entry.check_url(url.value)
    url, login = without_login(url)
    headers = {
        name: header
        if isinstance(header, str)
        else {"ref": entry.keep(name, header.secret), **header.options}
        for name, header in {**login, **headers_of(entry.http)}.items()
    }
    return {
        "kind": "webhook",
        "url_ref": entry.keep("url", url),
        "format": "alertmanager",
        "receiver": entry.receiver,
        "headers": headers or None,
        "max_alerts": int(entry.get("max_alerts") or 0) or None,
    }


def _slack(entry: Integration) -> Spec:
    has_own_url = any(map(entry.block.get, ("api_url", "api_url_file")))
    if entry.find_secret("app_token", "" if has_own_url else "slack_app_token"):
        url = entry.get("app_url", "slack_app_url")
        return _slack_app(entry, url, lambda: entry.secret("app_token", "slack_app_token"))
    found = entry.find_secret("api_url", "slack_api_url")
    url, token = found.value if found else None, bearer_token(entry.http)
    if token and (url is None or url.endswith(_SLACK_METHOD)):
        return _slack_app(entry, url, lambda: entry.keep("token", token))
    if url and _SLACK_METHOD in url:
        raise Lost("It calls Slack's API with no bot token in its http_config.")
    channel = entry.get("channel") or None
    if channel and not _SLACK_CHANNEL.fullmatch(channel):
        entry.note("Its channel is no plain name, so it posts in its webhook's own.", "channel")
        channel = None
    return {
        "kind": "slack",
        "url_ref": entry.secret("api_url", "slack_api_url"),
        "channel": channel,
    }


def _slack_app(entry: Integration, url: str | None, keep_token: Callable[[], str]) -> Spec:
    return {
        "kind": "slack",
        "channel": entry.need("channel"),
        "token_ref": keep_token(),
        "api_url": entry.check_url(url and url.removesuffix(_SLACK_METHOD)),
    }


def _teams_connector(entry: Integration) -> Spec:
    entry.note("Tocsin posts to Teams workflows. Replace its URL if that is a connector's.")
    return {"kind": "teams", "url_ref": entry.secret("webhook_url")}


def _telegram(entry: Integration) -> Spec:
    return {
        "kind": "telegram",
        "chat_id": entry.need("chat_id"),
        "token_ref": entry.secret("bot_token", "telegram_bot_token"),
        "thread_id": int(entry.get("message_thread_id") or 0) or None,
        "url": entry.check_url(entry.get("api_url", "telegram_api_url")),
    }


def _pagerduty(entry: Integration) -> Spec:
    is_old = entry.find_secret("service_key") is not None
    if is_old:
        entry.note("Tocsin uses the Events API v2. Check that its key is for that.", "service_key")
    if entry.get("severity"):
        entry.note(
            "Its incidents take the alert's severity, which may set their urgency.", "severity"
        )
    return {
        "kind": "pagerduty",
        "routing_key_ref": entry.secret("service_key" if is_old else "routing_key"),
        "url": entry.check_url(entry.get("url", "pagerduty_url")),
    }


def _email(entry: Integration) -> Spec:
    recipients = [formataddr(pair) for pair in getaddresses([entry.need("to")]) if pair[1]]
    sender = entry.need("from", "smtp_from")
    host, _, port = entry.need("smarthost", "smtp_smarthost").rpartition(":")
    if not host or not port.isdecimal():
        raise Lost("Its smarthost is not HOST:PORT.")
    username = entry.get("auth_username", "smtp_auth_username") or None
    options = Block(
        entry.block.place, {"require_tls": entry.get("require_tls", "smtp_require_tls")}
    )
    tls = "implicit" if entry.block.flag("force_implicit_tls") else None
    if not options.flag("require_tls", default=True) and port != "465" and not tls:
        if username:
            entry.note("Tocsin sends a password only over TLS. Check that the server has it.")
        else:
            entry.note("Mail without TLS is refused until its server is in TOCSIN_EGRESS_ALLOW.")
            tls = "none"
    entry.used |= {"tls_config", "force_implicit_tls"}
    check_trust(entry, entry.block.child("tls_config"))
    return {
        "kind": "email",
        "host": host.strip("[]"),
        "port": int(port),
        "tls": tls,
        "username": username,
        "password_ref": username and entry.secret("auth_password", "smtp_auth_password"),
        "from": sender,
        "to": recipients,
    }


_KINDS: dict[str, Callable[[Integration], Spec]] = {
    "webhook_configs": _webhook,
    "slack_configs": _slack,
    "discord_configs": lambda entry: {"kind": "discord", "url_ref": entry.secret("webhook_url")},
    "msteams_configs": _teams_connector,
    "msteamsv2_configs": lambda entry: {"kind": "teams", "url_ref": entry.secret("webhook_url")},
    "telegram_configs": _telegram,
    "pagerduty_configs": _pagerduty,
    "email_configs": _email,
    "pushover_configs": pushover,
}
