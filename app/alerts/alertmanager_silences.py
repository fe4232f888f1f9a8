"""Silences as Alertmanager's API reads and writes them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypedDict
from uuid import UUID

from sqlalchemy import select, update

from app.access import audit
from app.access.roles import Actor, Permission
from app.alerts.silences import add_silence, end_silence_within
from app.base.durations import format_duration
from app.base.errors import Invalid, NotFound
from app.domain.policies.label_matchers import LabelMatcher, as_label_matcher, as_matcher
from app.domain.policies.silence import Matcher
from app.store.configuration import begin_change, raise_revision
from app.store.rows import SilenceRow
from app.store.runtime import UnitOfWork, transactional
from app.store.tables.silences import silences
from app.store.threads import show_silence

# In the order in which they are listed.
STATES = ("active", "pending", "expired")
# Later times overflow in some time zones.
LATEST_END = datetime(9999, 1, 1, tzinfo=UTC)
# A global silence has no matchers, and Alertmanager's have at least one.
_EVERYTHING = LabelMatcher("alertname", "=~", ".*")
# Without it, a silence from a message would seem to cover every alert that its matchers fit.
_ONLY_ITS_ALERTS = LabelMatcher("tocsin_only", "=", "the alerts of one message")


@dataclass(frozen=True, kw_only=True)
class PostedSilence:
    # Of the silence that it changes.
    id: str | None
    matchers: list[LabelMatcher]
    starts_at: datetime
    ends_at: datetime
    created_by: str
    comment: str
    annotations: dict[str, str] | None


class ListedMatcher(TypedDict):
    name: str
    value: str
    isRegex: bool
    isEqual: bool


class ListedSilence(TypedDict):
    id: UUID
    status: dict[str, str]
    matchers: list[ListedMatcher]
    startsAt: datetime
    endsAt: datetime
    updatedAt: datetime
    createdBy: str
    comment: str
    annotations: dict[str, str]


@transactional
def list_silences(
    work: UnitOfWork, actor: Actor, having: Collection[LabelMatcher], states: Collection[str]
) -> list[ListedSilence]:
    """Those that have all of these very matchers."""
    actor.require(Permission.VIEW)
    now = work.now()
    listed = [
        _present(row, now)
        for row in work.execute(select(silences).order_by(silences.c.id))
        if _state_of(row, now) in states and set(having) <= set(_label_matchers(row))
    ]
    return sorted(listed, key=_place_in_list)


@transactional
def get_silence(work: UnitOfWork, actor: Actor, uuid: str) -> ListedSilence:
    actor.require(Permission.VIEW)
    return _present(_find(work, uuid), work.now())


@transactional
def expire_silence(work: UnitOfWork, actor: Actor, uuid: str) -> None:
    """One that has ended already stays as it is."""
    actor.require(Permission.RESPOND)
    raise_revision(work)
    _end_unless_over(work, actor, _find(work, uuid))


@transactional
def save_silence(work: UnitOfWork, actor: Actor, posted: PostedSilence) -> UUID:
    """A change that would rewrite what a silence has covered ends it, and starts a new one."""
    actor.require(Permission.RESPOND)
    config, now = begin_change(work, work.runtime.configs), work.now()
    if not max(posted.starts_at, now) < posted.ends_at <= LATEST_END:
        raise Invalid(
            "endsAt", "It must be after startsAt, in the future, and before the year 9999."
        )
    before = _find(work, posted.id) if posted.id else None
    if before is not None and _can_change_in_place(before, posted, now):
        starts_at = posted.starts_at if before.starts_at > now else before.starts_at
        show_silence(work, config, before.id)
        return _describe(work, actor, "update", before.id, posted, starts_at)

    matchers = _matchers_for(posted.matchers, before)
    if before is not None:
        _end_unless_over(work, actor, before)
    starts_at = max(posted.starts_at, now)
    added = add_silence(work, matchers, "", actor.name, starts_at, posted.ends_at)
    show_silence(work, config, added.id)
    return _describe(work, actor, "create", added.id, posted, starts_at)


def _can_change_in_place(row: SilenceRow, posted: PostedSilence, now: datetime) -> bool:
    # A window plans its occurrences again whenever it is edited, which would undo the change.
    if row.window is not None or _label_matchers(row) != posted.matchers:
        return False
    state = _state_of(row, now)
    if state == "pending":
        return posted.starts_at >= now
    # Clients round the time that they were given.
    is_same_start = int(posted.starts_at.timestamp()) == int(row.starts_at.timestamp())
    return state == "active" and is_same_start


def _matchers_for(posted: Sequence[LabelMatcher], before: SilenceRow | None) -> list[Matcher]:
    if _ONLY_ITS_ALERTS in posted:
        raise Invalid(
            "matchers",
            "A silence from a message can only be extended or ended while it is in force."
            f" To silence all that the others match, remove the matcher {_ONLY_ITS_ALERTS.label}.",
        )
    # One that was written in Tocsin keeps its meaning, which a label may only come close to.
    kept = {as_label_matcher(one): one for one in _own_matchers(before)} if before else {}
    matchers = [kept.get(one) or as_matcher(one) for one in posted]
    is_unchanged = before is not None and _label_matchers(before) == posted
    if not is_unchanged and all(one.op in ("=", "=~") and one.accepts("") for one in matchers):
        raise Invalid("matchers", "At least one matcher must not match the empty string.")
    return matchers


def _describe(
    work: UnitOfWork,
    actor: Actor,
    verb: str,
    silence_id: int,
    posted: PostedSilence,
    starts_at: datetime,
) -> UUID:
    """Store all but the matchers, and audit the change."""
    redactor = work.runtime.redactor()
    described = update(silences).values(
        starts_at=starts_at,
        expires_at=posted.ends_at,
        updated_at=work.now(),
        comment=redactor.text(posted.comment),
        on_behalf_of=redactor.text(posted.created_by) or None,
        annotations=redactor.document(posted.annotations or {}),
    )
    row: SilenceRow = work.execute(
        described.where(silences.c.id == silence_id).returning(silences)
    ).one()
    details = {
        "matchers": row.matchers,
        "for": format_duration(row.expires_at - row.starts_at),
        "comment": row.comment,
        "on_behalf_of": row.on_behalf_of,
    }
    audit.record(work, actor, f"alert.silence.{verb}", silence_id, **details)
    return row.uuid


def _end_unless_over(work: UnitOfWork, actor: Actor, row: SilenceRow) -> None:
    if row.expires_at > work.now():
        end_silence_within(work, actor, row.id)


def _find(work: UnitOfWork, uuid: str) -> SilenceRow:
    try:
        query = select(silences).where(silences.c.uuid == UUID(uuid))
    except ValueError:
        raise NotFound("There is no such silence. A silence's id is a UUID.") from None
    if (row := work.execute(query).first()) is None:
        raise NotFound(f"There is no silence {uuid}.")
    return row


def _own_matchers(row: SilenceRow) -> list[Matcher]:
    return [Matcher(**matcher) for matcher in row.matchers]


def _label_matchers(row: SilenceRow) -> list[LabelMatcher]:
    shown = [as_label_matcher(matcher) for matcher in _own_matchers(row)] or [_EVERYTHING]
    return shown if row.episodes is None else [*shown, _ONLY_ITS_ALERTS]


def _state_of(row: SilenceRow, now: datetime) -> str:
    return "expired" if row.expires_at <= now else "pending" if now < row.starts_at else "active"


def _present(row: SilenceRow, now: datetime) -> ListedSilence:
    # A cancelled one ended before it began.
    starts_at = min(row.starts_at, row.expires_at)
    ended_at = row.expires_at if row.ended_by else None
    return {
        "id": row.uuid,
        "status": {"state": _state_of(row, now)},
        "matchers": [
            {"name": label, "value": value, "isRegex": "~" in op, "isEqual": op.startswith("=")}
            for label, op, value in _label_matchers(row)
        ],
        "startsAt": starts_at,
        "endsAt": row.expires_at,
        "updatedAt": ended_at or row.updated_at or min(starts_at, now),
        "createdBy": row.on_behalf_of or row.created_by,
        "comment": row.comment,
        "annotations": row.annotations or {},
    }


def _place_in_list(silence: ListedSilence) -> tuple[int, float]:
    """The next to change is first, and among the expired ones the last to end."""
    state = silence["status"]["state"]
    moment = (silence["startsAt"] if state == "pending" else silence["endsAt"]).timestamp()
    return STATES.index(state), -moment if state == "expired" else moment
