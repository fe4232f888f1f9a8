"""Every sweep, by name. celeryconfig.py says how often each runs."""

from collections.abc import Callable

from app.sweeps.checks import run_checks
from app.sweeps.escalation import escalate_unanswered
from app.sweeps.evaluator import evaluate_monitors
from app.sweeps.expiry import expire_alerts
from app.sweeps.fallback import reroute_failing
from app.sweeps.fence import Pass
from app.sweeps.heartbeats import miss_heartbeats
from app.sweeps.jobs import tend_jobs
from app.sweeps.outbox import tend_outbox
from app.sweeps.outcomes import report_outcomes
from app.sweeps.proof_of_life import prove_life
from app.sweeps.retention import prune
from app.sweeps.review import review_withheld
from app.sweeps.schedules import start_due_schedules
from app.sweeps.tallies import tally_events
from app.sweeps.windows import plan_windows

SWEEPS: dict[str, Callable[[Pass], None]] = {
    "outbox": tend_outbox,
    "expiry": expire_alerts,
    "review": review_withheld,
    "escalation": escalate_unanswered,
    "fallback": reroute_failing,
    "windows": plan_windows,
    "schedules": start_due_schedules,
    "jobs": tend_jobs,
    "outcomes": report_outcomes,
    "heartbeats": miss_heartbeats,
    "checks": run_checks,
    "monitors": evaluate_monitors,
    "proof-of-life": prove_life,
    "tallies": tally_events,
    "retention": prune,
}
