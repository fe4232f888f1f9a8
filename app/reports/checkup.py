"""What is wrong with the installation, and how to fix it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TypedDict

from sqlalchemy import select

from app.access.roles import Actor, Permission
from app.base.errors import Unavailable
from app.delivery.service import failing_channels
from app.domain.config.requirements import API, SECRET, Requirement, requirements_of
from app.domain.config.snapshot import Config
from app.reports.status import pause_warnings, routing_warnings
from app.store.rows import WorkerRow
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.tables.watch import workers
from app.store.writable import prove_writable
from app.watch.monitors.catalogue.machinery import describe_late, scheduled_sweeps
from app.watch.monitors.facts import DatabaseFacts
from app.watch.monitors.workers import missing_requirements
from app.watch.outbound_heartbeat import reason_to_withhold

OK, WARNING, PROBLEM = "ok", "warning", "problem"

_SILENT_AFTER = timedelta(seconds=30)
_LATE_AFTER = timedelta(seconds=30)
_QUEUES = {
    "deliveries": "no message is sent",
    "sweeps": "nothing expires, escalates or is scheduled",
    "probes": "no check or monitor runs",
    "jobs": "no job starts",
}


@dataclass(frozen=True)
class Finding:
    subject: str
    state: str
    detail: str
    remedy: str | None = None


class Checkup(TypedDict):
    findings: list[Finding]
    # Every worker has reported on the current configuration.
    settled: bool


def run_checkup(runtime: Runtime, actor: Actor, is_redis_up: bool) -> Checkup:
    actor.require(Permission.VIEW)
    return _check_all(runtime, _postgresql(runtime), _redis(is_redis_up))


def find_problems(runtime: Runtime, actor: Actor) -> list[Finding]:
    """For pages that must answer at once, so it does not wait for Redis."""
    actor.require(Permission.VIEW)
    findings = _check_all(runtime, _postgresql(runtime))["findings"]
    return [finding for finding in findings if finding.state == PROBLEM]


@transactional
def _check_all(work: UnitOfWork, postgresql: Finding, *other_servers: Finding) -> Checkup:
    config, now = work.config(), work.now()
    alive = work.execute(select(workers).where(workers.c.seen_at > now - _SILENT_AFTER)).all()
    findings = [postgresql, *other_servers]
    if postgresql.state == OK:
        facts = DatabaseFacts(work, config, now)
        findings += [_queue(queue, alive) for queue in _QUEUES]
        findings += [_sweeps(facts), *_outbound_heartbeat(facts)]
    else:
        detail = "Workers and sweeps cannot report until PostgreSQL can be written."
        findings.append(Finding("workers", WARNING, detail))
    findings += [
        *_requirements(work, config, alive),
        *_channels(work),
        *(Finding("jobs", WARNING, warning) for warning in pause_warnings(work)),
        *_configuration(config, work.runtime.settings.public_url),
    ]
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


def _requirements(
    work: UnitOfWork, config: Config, alive: Sequence[WorkerRow]
) -> Iterator[Finding]:
    lacks = dict.fromkeys(missing_requirements(work.runtime, config, [API]), "the API")
    for worker in alive:
        lacks |= {
            Requirement(*need): f"the {need[0]} worker on {worker.host}" for need in worker.lacks
        }
    for sort in dict.fromkeys(need.sort for need in requirements_of(config)):
        if not any(need.sort == sort for need in lacks):
            yield Finding(f"{sort}s", OK, "All that the configuration needs were found.")
    for need, place in lacks.items():
        detail = f"{need.user} needs {need.name}, which {place} lacks."
        remedy = "Install it there, on the PATH."
        if need.sort == SECRET:
            remedy = "Set that variable there, or write a file of that name in TOCSIN_SECRETS_DIR."
        yield Finding(f"{need.sort}s", PROBLEM, detail, remedy)


def _configuration(config: Config, public_url: str) -> Iterator[Finding]:
    for item in config.unreadable.values():
        remedy = "Replace or delete it. `tocsin config unreadable` shows what is stored."
        yield Finding("configuration", PROBLEM, item.sentence, remedy)
    for warning in routing_warnings(config, public_url):
        yield Finding("configuration", WARNING, warning)


def _channels(work: UnitOfWork) -> Iterator[Finding]:
    for health in failing_channels(work):
        name = health.channel
        remedy = f"Fix it, and run `tocsin channels test {name}`."
        yield Finding(f"channel {name}", PROBLEM, f"It is failing ({health.last_error}).", remedy)
