"""Tells a Prometheus resend that says something new from one that needs no record.

Prometheus sends each firing alert again every minute. A resend past the dedup window is decided
again. It is recorded only if it does something, or if its finding differs from the last recorded
one. A finding is the silence, the inhibitor or the rules' verdicts that it met.
"""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from app.decide.model import Input
from app.domain.alerts.model import Alert
from app.domain.events.alertmanager_labels import alertmanager_labels
from app.domain.events.model import Event, Outcome
from app.domain.policies.inhibitors import Inhibitor
from app.domain.policies.silence import Silence
from app.domain.rules.decision import Decision
from app.domain.sources.kinds.prometheus import PrometheusSource
from app.domain.sources.model import Source

_encode = msgspec.json.Encoder().encode
_REFUSALS = (Outcome.COOLDOWN, Outcome.CAPPED)


def may_go_unrecorded(item: Input, source: Source) -> bool:
    """A backtest or a rule test records everything, so that it can show each reason."""
    return source.resends and item.is_fresh


def is_already_recorded(item: Input, alert: Alert, source: Source, finding: object) -> bool:
    """Whether it is a resend, and the alert's last recorded finding is the same."""
    if not may_go_unrecorded(item, source):
        return False
    return alert.decision_digest == decision_digest(item.event, finding)


def body_digest(item: Input, source: Source) -> int:
    """Changes when the body that an alert shows must be replaced."""
    if not isinstance(source, PrometheusSource):
        return _digest(item.body)
    # Its times change with each post, and its link and some labels with the replica.
    event = item.event
    labels = source.without_replica(alertmanager_labels(event))
    return _digest(_encode((event.severity, event.summary, event.annotations, labels)))


def decision_digest(event: Event, finding: object) -> int:
    """Annotations are left out, since they often hold a value. The labels are in the key."""
    return _digest(_encode((event.name, event.host, event.severity, finding)))


def silenced_by(silence: Silence, alert: Alert) -> object:
    return Outcome.SILENCED, silence.id, alert.recheck_at


def inhibited_by(inhibitor: Inhibitor) -> object:
    return Outcome.INHIBITED, inhibitor.alert_id


def verdicts_of(decisions: Sequence[Decision] | None) -> list[object]:
    """What the rules found, without the wording that changes only because time passes."""
    return [(one.rule, one.mode, one.matched, _verdict(one)) for one in decisions or ()]


def stored_form(alert: Alert) -> bytes:
    """To find out whether deciding it again has changed its row."""
    return _encode(replace(alert, anchor_at=None))


def _verdict(decision: Decision) -> object:
    if decision.outcome in _REFUSALS:
        return decision.outcome
    if decision.action == "notify":
        # To send, and to have sent already, are the same verdict.
        return None
    has_done_nothing = decision.outcome is Outcome.RECORDED and decision.matched
    return decision.job_id, decision.reason if has_done_nothing else decision.outcome


def _digest(text: bytes) -> int:
    # Halved to fit a signed 64-bit column.
    return xxh3_64_intdigest(text) >> 1
