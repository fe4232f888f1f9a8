"""Every sweep, by name. celeryconfig.py says how often each runs."""

from collections.abc import Callable

from app.alerts.escalations import send_due_escalations
from app.alerts.expiry_sweep import expire_alerts
from app.alerts.recheck_sweep import recheck_suppressed
from app.alerts.windows import plan_windows
from app.delivery.fallback import reroute_failing
from app.delivery.sweep import sweep_outbox
from app.jobs.outcomes import report_outcomes
from app.jobs.schedules import start_due_schedules
from app.jobs.sweep import sweep_jobs
from app.maintenance.retention import prune
from app.reports.activity import tally_events
from app.rotas.handovers import announce_handovers
from app.store.sweeps.run import SweepRun
from app.watch.checks.sweep import run_checks
from app.watch.heartbeats import fire_late_heartbeats
from app.watch.monitors.sweep import evaluate_monitors
from app.watch.outbound_heartbeat import send_outbound_heartbeat

SWEEPS: dict[str, Callable[[SweepRun], None]] = {
    "outbox": sweep_outbox,
    "expiry": expire_alerts,
    "review": recheck_suppressed,
    "escalation": send_due_escalations,
    "fallback": reroute_failing,
    "handovers": announce_handovers,
    "windows": plan_windows,
    "schedules": start_due_schedules,
    "jobs": sweep_jobs,
    "outcomes": report_outcomes,
    "heartbeats": fire_late_heartbeats,
    "checks": run_checks,
    "monitors": evaluate_monitors,
    "proof-of-life": send_outbound_heartbeat,
    "tallies": tally_events,
    "retention": prune,
}
