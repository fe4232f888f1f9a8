"""What a job tells its heartbeat, and the runs that it has started and not finished."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

import msgspec

from app.base.charsets import codec_for
from app.base.control_characters import CONTROLS, TERMINAL_CODES
from app.base.errors import TooLarge, Unreadable
from app.base.redaction import Redactor
from app.domain.sources.content import unpacked

LARGEST_PING_BODY = 1024 * 1024
LONGEST_OUTPUT = 10_000
MOST_OPEN_RUNS = 100
# An end that comes this long after a run was reported as hung belongs to some other run.
FORGOTTEN_AFTER = timedelta(hours=72)


class PingKind(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    START = "start"
    LOG = "log"


@dataclass(frozen=True)
class Ping:
    kind: PingKind
    exit_status: int | None = None
    # The job's own id for the run, which pairs an end with its start.
    rid: str | None = None
    body: bytes = b""
    charset: str | None = None
    content_encoding: str = ""


class Run(msgspec.Struct, frozen=True):
    rid: str | None
    started_at: datetime
    # A second start does not move this, or a job that always hangs would never be noticed.
    unfinished_since: datetime
    is_reported: bool = False


def find_run(runs: Sequence[Run], rid: str | None) -> Run | None:
    return next((run for run in runs if run.rid == rid), None)


def after_start(runs: Sequence[Run], rid: str | None, now: datetime) -> list[Run]:
    earlier = find_run(runs, rid)
    since = earlier.unfinished_since if earlier and not earlier.is_reported else now
    others = [run for run in runs if run is not earlier]
    # The oldest that are still watched stay, since they are the first to hang.
    others.sort(key=lambda run: (run.is_reported, run.unfinished_since))
    return [*others[: MOST_OPEN_RUNS - 1], Run(rid, now, since)]


def after_end(runs: Sequence[Run], rid: str | None) -> list[Run]:
    """An end without an id ends every run."""
    return [run for run in runs if rid not in (None, run.rid)]


def without_forgotten(runs: Sequence[Run], grace: timedelta, now: datetime) -> list[Run]:
    oldest = now - grace - FORGOTTEN_AFTER
    return [run for run in runs if not run.is_reported or run.started_at > oldest]


def watched_since(runs: Sequence[Run]) -> datetime | None:
    """When the oldest run began that has neither ended nor been reported as hung."""
    return min((run.unfinished_since for run in runs if not run.is_reported), default=None)


def output_of(ping: Ping, redactor: Redactor) -> str:
    """The end of a ping's body, where a job's error usually is, as text without secrets.

    It never raises, since the ping counts whatever its body is.
    """
    try:
        body = unpacked(ping.body, ping.content_encoding, LARGEST_PING_BODY)
    except TooLarge:
        return "[Tocsin could not read the output. It unpacks to more than 1 MiB.]"
    except Unreadable as problem:
        return f"[Tocsin could not read the output. {problem}]"
    text = body[:LARGEST_PING_BODY].decode(codec_for(ping.charset, body), "replace")
    note = ""
    if len(body) > LARGEST_PING_BODY:
        # The last line is cut, and half a secret would not be recognised.
        text, note = text.rpartition("\n")[0], "\n[Tocsin read only the first 1 MiB.]"
    lines = TERMINAL_CODES.sub("", text).splitlines()
    # Cut last, for the same reason.
    text = redactor.text(CONTROLS.sub("", "\n".join(lines)))
    return end_of((text + note).strip(), LONGEST_OUTPUT)


def end_of(text: str, longest: int) -> str:
    return text if len(text) <= longest else "…" + text[1 - longest :]
