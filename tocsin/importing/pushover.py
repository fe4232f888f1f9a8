"""Pushover has no kind of its own, so it becomes a webhook with its own body."""

import json
import re

from app.base.durations import parse_duration
from tocsin.importing.integration import Integration
from tocsin.importing.result import Spec

_URL = "https://api.pushover.net/1/messages.json"
_MESSAGE = {
    "title": "{{ title | truncate(240) }}",
    "message": "{{ (text or title) | truncate(1000) }}",
    "url": "{{ url if url | length <= 512 else alert.url }}",
}
# Alertmanager's defaults. At priority 2, the phone rings at each `retry` until `expire`.
_PRIORITY = "{{ 2 if firing > 0 else 0 }}"
_RINGING = {"retry": "1m", "expire": "1h"}
_NAMES = r"[\w, -]+"


def pushover(entry: Integration) -> Spec:
    secrets = {"token": entry.secret("token"), "user": entry.secret("user_key")}
    priority = _plain(entry, "priority", r"-?[0-2]")
    body = {
        **_MESSAGE,
        "priority": int(priority) if priority else _PRIORITY,
        **{key: _seconds(entry.get(key) or usual) for key, usual in _RINGING.items()},
        **{key: value for key in ("device", "sound") if (value := _plain(entry, key, _NAMES))},
    }
    entry.note("It is now a webhook with its own body. Check that it accepts a test message.")
    return {"kind": "webhook", "url": _URL, "body": json.dumps(body), "body_secrets": secrets}


def _plain(entry: Integration, key: str, pattern: str) -> str | None:
    value: str | None = entry.get(key)
    if value and not re.fullmatch(pattern, value):
        entry.note(f"Its {key} is no plain value, so it has Alertmanager's default.", key)
        return None
    return value


def _seconds(duration: str) -> int:
    return int(parse_duration(duration).total_seconds())
