"""Copies of a running Alertmanager's silences. Each names its original in its comment."""

import os
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import requests

from app.base.durations import format_duration
from tocsin.importing.matchers import Matcher
from tocsin.remote.api import ANSWER_SECONDS, CONNECT_SECONDS, Api, Exit, Failed
from tocsin.remote.terminal import Item

_ORIGINAL_ID = re.compile(r"\(Alertmanager's silence ([\w-]+)\)\Z")
_LONGEST_COMMENT = 900
_LONGEST = timedelta(days=365)
# A request gives a duration, so a copy's end is only about that of its original.
_TOLERANCE = timedelta(minutes=1)
_OPERATORS = {(True, False): "=", (False, False): "!=", (True, True): "=~", (False, True): "!~"}


@dataclass(frozen=True)
class Original:
    id: str
    matchers: list[Item]
    comment: str
    starts_at: datetime
    ends_at: datetime
    is_expired: bool


@dataclass
class Copied:
    """Each list holds Alertmanager's ids."""

    created: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    ended: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)


def read_silences(url: str) -> list[Original]:
    """The errors never quote the URL, which may hold a password."""
    try:
        response = requests.get(
            f"{url.rstrip('/').removesuffix('/api/v2')}/api/v2/silences",
            timeout=(CONNECT_SECONDS, ANSWER_SECONDS),
            verify=os.environ.get("TOCSIN_CA_BUNDLE") or True,
        )
    except OSError as error:
        problem = f"Cannot reach Alertmanager ({type(error).__name__})."
        raise Failed(
            f"{problem} Give its URL, such as http://localhost:9093.", Exit.UNREACHABLE
        ) from None
    if not response.ok:
        raise Failed(f"Alertmanager answered {response.status_code} when asked for its silences.")
    try:
        return [_original(silence) for silence in response.json()]
    except (ValueError, TypeError, KeyError):
        raise Failed("That answer is not Alertmanager's list of silences. Check the URL.") from None


def copy_silences(api: Api, originals: list[Original]) -> Copied:
    copies = {
        found[1]: silence
        for state in ("active", "scheduled")
        for silence in api.page("/silences", None, state=state)["items"]
        if (found := _ORIGINAL_ID.search(silence["comment"]))
    }
    copied = Copied()
    for original in originals:
        copy = copies.get(original.id)
        if original.is_expired or original.ends_at <= datetime.now(UTC):
            copied.ended += [original.id] if copy else []
        elif copy and _is_current(copy, original):
            copied.unchanged.append(original.id)
            continue
        else:
            _create(api, original, copied)
        # Only now, so that its alerts are never without a silence.
        if copy:
            api.call("DELETE", f"/silences/{copy['id']}")
    return copied


def _original(silence: Item) -> Original:
    matchers = [
        Matcher(one["name"], _OPERATORS[one.get("isEqual", True), one["isRegex"]], one["value"])
        for one in silence["matchers"]
    ]
    words = f"{silence['createdBy']}: {silence['comment']}"[:_LONGEST_COMMENT]
    return Original(
        id=silence["id"],
        matchers=[matcher.for_silence() for matcher in matchers],
        comment=f"{words} (Alertmanager's silence {silence['id']})",
        starts_at=datetime.fromisoformat(silence["startsAt"]),
        ends_at=datetime.fromisoformat(silence["endsAt"]),
        is_expired=silence["status"]["state"] == "expired",
    )


def _period(original: Original) -> tuple[datetime, datetime]:
    start = max(original.starts_at, datetime.now(UTC))
    return start, min(original.ends_at, start + _LONGEST)


def _is_current(copy: Item, original: Original) -> bool:
    start, end = _period(original)
    own_start = max(datetime.fromisoformat(copy["starts_at"]), datetime.now(UTC))
    own_end = datetime.fromisoformat(copy["expires_at"])
    is_same_time = max(abs(own_start - start), abs(own_end - end)) < _TOLERANCE
    return is_same_time and copy["matchers"] == original.matchers


def _create(api: Api, original: Original, copied: Copied) -> None:
    start, end = _period(original)
    request = {
        "matchers": original.matchers,
        "comment": original.comment,
        "starts_at": start.isoformat() if start == original.starts_at else None,
        "for": format_duration(end - start),
        "confirm": True,
    }
    try:
        api.post("/silences", request)
    except Failed as failure:
        if not failure.errors:
            raise
        copied.refused[original.id] = failure.message
        return
    copied.created.append(original.id)
    if end < original.ends_at:
        copied.warnings.append(f"The copy of {original.id} ends in 365 days, which is the limit.")
