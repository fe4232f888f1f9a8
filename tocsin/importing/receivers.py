"""Each integration of a receiver becomes a channel that gets only what rules send."""

from collections.abc import Callable
from email.utils import formataddr, getaddresses
from typing import Any

from app.base.errors import FieldPath
from app.config_files.reading import typed
from tocsin.importing.result import Block, Imported


class _Missing(Exception):
    pass


class _Integration:
    """One entry under `slack_configs` or the like. It remembers which keys were read."""

    def __init__(self, imported: Imported, receiver: str, path: FieldPath, block: Block) -> None:
        self._imported, self._receiver = imported, receiver
        self._defaults: Block = imported.parsed.value.get("global") or {}
        self.path, self.block, self.used = path, block, {"send_resolved"}

    def get(self, key: str, default_key: str = "") -> Any:
        self.used.add(key)
        return self.block.get(key) or self._defaults.get(default_key)

    def need(self, key: str, default_key: str = "") -> str:
        value = self.get(key, default_key)
        if not value or "{{" in value:
            raise _Missing(f"its {key} is {'a template' if value else 'missing'}")
        return str(value)

    def secret(self, key: str, default_key: str = "") -> str:
        self.used |= {key, f"{key}_file"}
        places = ((self.path, self.block, key), (("global",), self._defaults, default_key))
        for path, block, name in places:
            value, file = block.get(name), block.get(f"{name}_file")
            if value or file:
                where = (*path, name if value else f"{name}_file")
                return self._imported.secret(f"{self._receiver} {key}", where, value, file)
        raise _Missing(f"its {key} is missing")

    def note(self, text: str, key: str = "") -> None:
        self._imported.note((*self.path, key), text)


def channels_of(imported: Imported, path: FieldPath, receiver: Block) -> list[Block]:
    channels: list[Block] = []
    for key, blocks in receiver.items():
        for position, block in enumerate((blocks or ()) if key != "name" else ()):
            entry = _Integration(
                imported, receiver["name"], (*path, key, str(position)), block or {}
            )
            if spec := _converted(entry, key):
                name = f"{receiver['name']} {spec['kind']}" if channels else receiver["name"]
                channels.append(imported.add("channels", name, {**spec, "min_severity": None}))
                imported.note_unused(entry.path, entry.block, entry.used)
    return channels


def _converted(entry: _Integration, key: str) -> Block | None:
    if key not in _KINDS:
        entry.note(f"Not carried over: Tocsin has no channel for {key}, so this notifies no one.")
        return None
    try:
        spec = _KINDS[key](entry)
    except _Missing as missing:
        entry.note(f"Not carried over: {missing}, so this notifies no one.")
        return None
    if typed(entry.block.get("send_resolved") or "true", {"type": "boolean"}) is False:
        entry.note(
            "Not carried over: send_resolved. Tocsin always sends resolves.", "send_resolved"
        )
    return spec


def _webhook(entry: _Integration) -> Block:
    spec = {"kind": "webhook", "url_ref": entry.secret("url")}
    entry.note("This receiver will get Tocsin's webhook body, which is not Alertmanager's.")
    return spec


def _slack(entry: _Integration) -> Block:
    if entry.get("channel"):
        entry.note("Not carried over: channel. Give it a webhook for that channel.", "channel")
    return {"kind": "slack", "url_ref": entry.secret("api_url", "slack_api_url")}


def _teams_connector(entry: _Integration) -> Block:
    entry.note("Tocsin posts to Teams workflows. Replace this URL if it is a connector's.")
    return {"kind": "teams", "url_ref": entry.secret("webhook_url")}


def _telegram(entry: _Integration) -> Block:
    thread = entry.get("message_thread_id")
    return _present(
        kind="telegram",
        chat_id=entry.need("chat_id"),
        token_ref=entry.secret("bot_token", "telegram_bot_token"),
        thread_id=thread and int(thread),
        url=entry.get("api_url", "telegram_api_url"),
    )


def _pagerduty(entry: _Integration) -> Block:
    is_old = any(key.startswith("service_key") for key in entry.block)
    if is_old:
        entry.note("Tocsin uses the Events API v2. Check that this key is for that.", "service_key")
    key = entry.secret("service_key" if is_old else "routing_key")
    return _present(kind="pagerduty", routing_key_ref=key, url=entry.get("url", "pagerduty_url"))


def _email(entry: _Integration) -> Block:
    recipients = [formataddr(pair) for pair in getaddresses([entry.need("to")]) if pair[1]]
    host, _, port = entry.need("smarthost", "smtp_smarthost").rpartition(":")
    username = entry.get("auth_username", "smtp_auth_username")
    needs_tls = typed(entry.get("require_tls", "smtp_require_tls") or "true", {"type": "boolean"})
    is_plain = not needs_tls and not username and port != "465"
    if is_plain:
        entry.note("Mail without TLS needs this server's address in TOCSIN_EGRESS_ALLOW.")
    return _present(
        kind="email",
        host=host.strip("[]"),
        port=int(port),
        tls="none" if is_plain else None,
        username=username,
        password_ref=username and entry.secret("auth_password", "smtp_auth_password"),
        **{"from": entry.need("from", "smtp_from")},
        to=recipients,
    )


def _present(**fields: Any) -> Block:
    return {name: value for name, value in fields.items() if value}


_KINDS: dict[str, Callable[[_Integration], Block]] = {
    "webhook_configs": _webhook,
    "slack_configs": _slack,
    "discord_configs": lambda entry: {"kind": "discord", "url_ref": entry.secret("webhook_url")},
    "msteams_configs": _teams_connector,
    "msteamsv2_configs": lambda entry: {"kind": "teams", "url_ref": entry.secret("webhook_url")},
    "telegram_configs": _telegram,
    "pagerduty_configs": _pagerduty,
    "email_configs": _email,
}
