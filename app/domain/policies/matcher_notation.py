"""Matchers as people type them: `host=web-01`, or `labels.team=~"db.*"`."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

from app.base.errors import Invalid

_WRITTEN = re.compile(r"([^=!]+?)\s*(=~|!~|!=|=)\s*(.*)", re.DOTALL)


def read_matcher(text: str) -> dict[str, str]:
    if not (parts := _WRITTEN.fullmatch(text.strip())):
        raise Invalid("matchers", f"Write {text!r} as FIELD=VALUE. The operators are = != =~ !~.")
    field, op, value = parts.groups()
    # Quoted as for Prometheus. With the quotes kept, the silence would match nothing.
    if len(value) > 1 and value[0] == value[-1] == '"':
        quoted, value = value, value[1:-1]
        with suppress(ValueError):
            value = json.loads(quoted)
    return {"field": field, "op": op, "value": value}


def write_matcher(matcher: Mapping[str, str]) -> str:
    value = matcher["value"]
    is_plain = value.isprintable() and value == value.strip() and not value.startswith(('"', "~"))
    shown = value if is_plain else json.dumps(value, ensure_ascii=False)
    return f"{matcher['field']}{matcher.get('op', '=')}{shown}"
