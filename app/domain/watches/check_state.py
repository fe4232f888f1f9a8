"""A check target's state, and when its probe results fire or resolve an alert."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from app.domain.events.model import FIRING, RESOLVED, Event, dedup_key
from app.domain.events.severity import INFO
from app.domain.sources.model import CHECK_SOURCE
from app.domain.sources.netgroups import Netgroup, netgroup_of
from app.domain.watches.check import DOWN, UNKNOWN, UP, Answer, Check
from app.domain.watches.history import extended

RING_SIZE = 5


@dataclass(frozen=True)
class TargetState:
    check: str
    target: str
    # The confirmed state: up or down. None until the first answer.
    settled: str | None = None
    has_fired: bool = False
    # How many answers in a row have disagreed with `settled`.
    streak: int = 0
    ring: list[dict[str, str]] = field(default_factory=list)
    certificate_expires_at: datetime | None = None
    history: str = ""
    response_ms: float | None = None
    # The uptime of the current hour: each is a Tally, or the list that stored it.
    tallies: Sequence[Sequence[Any]] = ()

    @property
    def key(self) -> str:
        return dedup_key(retired(self))


def observe(
    check: Check, state: TargetState, answer: Answer, now: datetime
) -> tuple[TargetState, bool]:
    """The state after one answer, and whether that answer completed a transition."""
    seen = {"at": now.isoformat(), "result": answer.result, "detail": answer.detail}
    expiry = answer.certificate_expires_at or state.certificate_expires_at
    state = replace(state, ring=[*state.ring, seen][-RING_SIZE:], certificate_expires_at=expiry)
    history = extended(state.history, answer.result)
    state = replace(state, history=history, response_ms=answer.response_ms)
    if answer.result == UNKNOWN:
        return state, False
    # A target that is down from the start fires. With fires_on up, the first answer never does.
    settled = state.settled or (UP if check.fires_on == DOWN else answer.result)
    streak = 0 if answer.result == settled else state.streak + 1
    if streak < check.threshold:
        return replace(state, settled=settled, streak=streak), False
    has_fired = answer.result == check.fires_on
    return replace(state, settled=answer.result, streak=0, has_fired=has_fired), True


def after_close(state: TargetState) -> TargetState:
    """A person closed its alert. If the condition persists, it fires again."""
    return replace(state, settled=UP if state.settled == DOWN else DOWN, streak=0, has_fired=False)


def transition_event(
    check: Check, state: TargetState, answer: Answer, netgroups: Iterable[Netgroup]
) -> Event:
    labels = {**check.labels, "check": check.name, "result": answer.result}
    if answer.address is not None:
        labels["netgroup"] = netgroup_of(answer.address, netgroups)
    # Copied into the event, because the ring keeps only the latest results.
    tail = [seen for seen in state.ring if seen["result"] == answer.result][-check.threshold :]
    observations = [
        {**seen, "text": f"observed {answer.result} · {number} of {check.threshold}"}
        for number, seen in enumerate(tail, start=check.threshold - len(tail) + 1)
    ]
    return Event(
        source=CHECK_SOURCE,
        kind=check.kind,
        name=check.name,
        status=FIRING if state.has_fired else RESOLVED,
        severity=check.severity,
        host=check.destination_of(state.target).host,
        instance=state.target,
        fingerprint=_fingerprint(state),
        summary=f"{state.target} is {answer.result}: {answer.detail}",
        labels=labels,
        observations=observations,
    )


def retired(state: TargetState) -> Event:
    """The resolve for a target that is no longer probed."""
    return Event(
        source=CHECK_SOURCE,
        kind="check",
        name=state.check,
        status=RESOLVED,
        severity=INFO,
        instance=state.target,
        fingerprint=_fingerprint(state),
        summary=f"{state.target} is no longer checked.",
    )


def _fingerprint(state: TargetState) -> str:
    return f"check:{state.check}:{state.target}"
