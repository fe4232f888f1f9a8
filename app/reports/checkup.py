"""What is wrong with the installation, and how to fix it."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TypedDict

from app.access.roles import Actor, Permission
from app.base.errors import Unavailable
from app.delivery.service import failing_channels
from app.domain.config.requirements import requirements_of
from app.domain.config.snapshot import Config
from app.jobs.gate import read_pause
from app.resources.findings import OK, PROBLEM, WARNING, Finding, Setup
from app.resources.missing_requirements import live_workers
from app.resources.warnings import findings_about
from app.store.rows import WorkerRow
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.writable import prove_writable
from app.watch.monitors.catalogue.machinery import describe_late, scheduled_sweeps
from app.watch.monitors.facts import DatabaseFacts
from app.watch.monitors.service import evaluator_status
from app.watch.outbound_heartbeat import reason_to_withhold

_LATE_AFTER = timedelta(seconds=30)
_QUEUES = {
    "deliveries": "no message is sent",
    "sweeps": "nothing expires, escalates or is scheduled",
    "probes": "no check or monitor runs",
    "jobs": "no job starts",
}


class Checkup(TypedDict):
    findings: list[Finding]
    # Every worker has reported on the current configuration.
    settled: bool


def run_checkup(runtime: Runtime, actor: Actor, is_redis_up: bool) -> Checkup:
    actor.require(Permission.VIEW)
    return _check_all(runtime, _postgresql(runtime), _redis(is_redis_up))


def find_faults(runtime: Runtime, actor: Actor, is_redis_up: bool) -> list[Finding]:
    """The checkup's problems, and then its warnings."""
    findings = run_checkup(runtime, actor, is_redis_up)["findings"]
    return [one for state in (PROBLEM, WARNING) for one in findings if one.state == state]


@transactional
def _check_all(work: UnitOfWork, postgresql: Finding, *other_servers: Finding) -> Checkup:
    config, now = work.config(), work.now()
    alive = live_workers(work)
    findings = [postgresql, *other_servers]
    if postgresql.state == OK:
        facts = DatabaseFacts(work, config, now)
        findings += [_queue(queue, alive) for queue in _QUEUES]
        findings += [_sweeps(facts), *_evaluator(work), *_outbound_heartbeat(facts)]
    else:
        detail = "Workers and sweeps cannot report until PostgreSQL can be written."
        findings.append(Finding("workers", WARNING, detail))
    faults = findings_about(Setup(config, now, work))
    findings += [*_met_requirements(config, faults), *_channels(work), *_pause(work), *faults]
    return {
        "findings": findings,
        "settled": all(worker.revision == config.revision for worker in alive),
    }


def _postgresql(runtime: Runtime) -> Finding:
    try:
        runtime.run(prove_writable)
    except Unavailable as error:
        return Finding("PostgreSQL", PROBLEM, "No alert can be stored.", str(error))
    return Finding("PostgreSQL", OK, "It can store an alert.")


def _redis(is_up: bool) -> Finding:
    if is_up:
        return Finding("Redis", OK, "It accepts writes.")
    detail = "It does not answer, or refuses writes. Messages and sweeps go on, but jobs wait."
    remedy = "Start it, or correct TOCSIN_REDIS_URL. The API's log has the cause."
    return Finding("Redis", PROBLEM, detail, remedy)


def _queue(queue: str, alive: Sequence[WorkerRow]) -> Finding:
    subject = f"{queue} workers"
    if count := sum(queue in worker.queues for worker in alive):
        return Finding(subject, OK, f"{count} alive.")
    remedy = f"Run `tocsin worker --queue {queue}`."
    return Finding(subject, PROBLEM, f"None is alive, so {_QUEUES[queue]}.", remedy)


def _sweeps(facts: DatabaseFacts) -> Finding:
    remedy = "Run `tocsin beat`. If it is running, read the sweep workers' log."
    if not (sweeps := scheduled_sweeps(facts)):
        return Finding("sweeps", PROBLEM, "None has run yet.", remedy)
    worst = min(sweeps, key=lambda sweep: sweep.finished_at + sweep.interval)
    lateness = facts.now - worst.finished_at - worst.interval
    if lateness <= _LATE_AFTER:
        return Finding("sweeps", OK, "All are on time.")
    return Finding("sweeps", PROBLEM, describe_late(worst, lateness.total_seconds()), remedy)


def _outbound_heartbeat(facts: DatabaseFacts) -> Iterator[Finding]:
    if facts.work.runtime.settings.heartbeat_url and (reason := reason_to_withhold(facts)):
        yield Finding("outbound heartbeat", PROBLEM, f"It is withheld, because {reason}.")


def _evaluator(work: UnitOfWork) -> Iterator[Finding]:
    evaluator = evaluator_status(work)
    if evaluator["is_late"]:
        detail = "They have never been read."
        if evaluator["evaluated_at"]:
            detail = "Their reading is more than three intervals late."
        yield Finding("monitors", PROBLEM, detail, "Read the probe workers' log.", "monitor")


def _met_requirements(config: Config, faults: Sequence[Finding]) -> Iterator[Finding]:
    for subject in dict.fromkeys(f"{need.sort}s" for need in requirements_of(config)):
        if all(fault.subject != subject for fault in faults):
            yield Finding(subject, OK, "All that the configuration needs were found.")


def _pause(work: UnitOfWork) -> Iterator[Finding]:
    if pause := read_pause(work):
        detail = f"{pause.describe(work.now())}. Run `tocsin resume` to end it."
        yield Finding("jobs", WARNING, detail)


def _channels(work: UnitOfWork) -> Iterator[Finding]:
    for health in failing_channels(work):
        name = health.channel
        detail = f"Channel {name} is failing ({health.last_error})."
        remedy = "Fix it, and send it a test."
        yield Finding(f"channel {name}", PROBLEM, detail, remedy, "channel", name)
