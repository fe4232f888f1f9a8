"""How values look on a page."""

import json
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from flask import g
from markupsafe import Markup

from api.console.form_words import in_console_words, label_for
from app.base.clock import label_utc
from app.base.control_characters import TERMINAL_CODES
from app.base.durations import format_elapsed, roughly
from app.domain.channels.text import web_link
from app.domain.policies.matcher_notation import write_matcher
from app.reports.tones import tone
from app.reports.triage import MOST_COUNTED


def badge(word: object) -> Markup:
    return Markup('<span class="badge {}">{}</span>').format(
        tone(word), str(word).replace("_", " ")
    )


def ago(moment: datetime | str | None) -> Markup:
    """How long ago or ahead it is, and then the time itself."""
    if moment is None:
        return Markup("never")
    distance = g.now - _moment_of(moment)
    amount = roughly(abs(distance))
    relative = f"{amount} ago" if distance > timedelta(seconds=-1) else f"in {amount}"
    return Markup('<span class="relative">{}</span> <span class="beside">({})</span>').format(
        relative, _time(moment, "%b %d, %H:%M", "minute")
    )


def stamp(moment: datetime | str) -> Markup:
    return _time(moment, "%b %d, %H:%M:%S", "second")


def capped(count: int) -> str:
    return f"{MOST_COUNTED - 1}+" if count >= MOST_COUNTED else str(count)


def number(value: float) -> str:
    return f"{value:,.2f}".rstrip("0").rstrip(".")


def scope(silence: Mapping[str, Any]) -> str:
    return "  ".join(map(write_matcher, silence["matchers"])) or "everything"


def silence_url(alert: Mapping[str, Any]) -> str:
    """The form for a silence of just this alert."""
    return f"/new/silence?alert={alert['id']}"


def in_words(text: str) -> Markup:
    """A sentence that the API shares. Its backticks hold a field's name, or else a command."""

    def quoted(part: str) -> Markup | str:
        return Markup("<code>{}</code>").format(part) if " " in part else f"“{label_for(part)}”"

    return Markup().join(
        quoted(part) if position % 2 else in_console_words(part, {})
        for position, part in enumerate(re.split("`([^`]+)`", text))
    )


def _time(moment: datetime | str, pattern: str, precision: str) -> Markup:
    """times.js converts it to the reader's time zone."""
    exact = _moment_of(moment)
    return Markup('<time datetime="{}" data-precision="{}">{} UTC</time>').format(
        exact.isoformat(), precision, exact.strftime(pattern)
    )


def _moment_of(moment: datetime | str) -> datetime:
    return (datetime.fromisoformat(moment) if isinstance(moment, str) else moment).astimezone(UTC)


FILTERS: dict[str, Callable[..., Any]] = {
    **{one.__name__: one for one in (tone, badge, ago, stamp, capped, number, scope, silence_url)},
    "in_words": in_words,
    "web_link": web_link,
    "duration": format_elapsed,
    "roughly": roughly,
    "seconds": lambda number: timedelta(seconds=number),
    "label_utc": label_utc,
    "as_json": lambda value: json.dumps(value, ensure_ascii=False, default=str),
    "without_colour_codes": lambda text: TERMINAL_CODES.sub("", text),
}
