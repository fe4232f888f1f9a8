"""What one rule made of one event. It is stored on the event's row."""

import msgspec

from app.events.model import Outcome
from app.rules.guardrails import Answer


class Decision(msgspec.Struct, kw_only=True, gc=False):
    rule: str
    mode: str
    action: str
    # False when the expression errored.
    matched: bool
    error: str | None
    outcome: Outcome
    reason: str
    guardrails: list[Answer]
    job_id: int | None = None
