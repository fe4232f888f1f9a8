"""Every sweep, by name. celeryconfig.py says how often each runs."""

from collections.abc import Callable

from app.alerts.escalation_sweep import escalate_unanswered
from app.alerts.expiry_sweep import expire_alerts
from app.alerts.recheck_sweep import review_withheld
from app.alerts.window_sweep import plan_windows
from app.delivery.fallback import reroute_failing
from app.delivery.sweep import tend_outbox
from app.jobs.outcomes import report_outcomes
from app.jobs.schedule_sweep import start_due_schedules
from app.jobs.sweep import tend_jobs
from app.maintenance.retention import prune
from app.reports.tally_sweep import tally_events
from app.store.sweeps.run import Pass
from app.watch.checks.sweep import run_checks
from app.watch.heartbeat_sweep import miss_heartbeats
from app.watch.monitors.sweep import evaluate_monitors
from app.watch.outbound_heartbeat import prove_life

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
