"""Pings an outside URL while Tocsin really works, so that someone notices when it does not."""

from datetime import timedelta
from functools import partial
from ipaddress import ip_network

import structlog

from app.base.egress.http import HttpClient
from app.base.egress.messages import Request, Response
from app.base.egress.policy import AddressPolicy
from app.base.egress.proxy import Proxy
from app.base.egress.trust import TrustStore
from app.store.sweeps.run import SweepRun
from app.store.writable import prove_writable
from app.watch.monitors.catalogue.delivery import delivery_trouble
from app.watch.monitors.catalogue.machinery import scheduled_sweeps
from app.watch.monitors.facts import DatabaseFacts
from app.watch.monitors.workers import known_workers

log = structlog.get_logger()

MISSED_INTERVALS = 3
# A run may be slow, and its lock outlives a holder that was killed.
SLACK = timedelta(seconds=30)

# The operator set the URL, not an API user.
_ANYWHERE = [ip_network("0.0.0.0/0"), ip_network("::/0")]


def send_outbound_heartbeat(sweep_run: SweepRun) -> None:
    settings = sweep_run.runtime.settings
    if settings.heartbeat_url is None:
        return
    reason = sweep_run.run(
        lambda work: reason_to_withhold(DatabaseFacts(work, work.config(), work.now()))
    )
    if reason:
        log.warning("outbound heartbeat withheld", reason=reason)
        return
    # It raises if an alert could not be stored, and so withholds the heartbeat too.
    sweep_run.runtime.run(prove_writable)
    policy = AddressPolicy(_ANYWHERE, needs_tls=False, proxy=Proxy.from_settings(settings))
    http = HttpClient(policy, TrustStore(settings.ca_bundle))
    request = Request(settings.heartbeat_url.get_secret_value())
    http.start(request, partial(_note_failure, sweep_run))
    while http.is_busy:
        http.advance(0.1)


def reason_to_withhold(facts: DatabaseFacts) -> str | None:
    work = facts.work
    if facts.config.unreadable:
        return "part of the stored configuration cannot be read"
    for sweep in scheduled_sweeps(facts):
        is_late = facts.now - sweep.finished_at > MISSED_INTERVALS * sweep.interval + SLACK
        if is_late and sweep.name != "proof-of-life":
            return f"the {sweep.name} sweep is not finishing"
    alive_since = facts.now - MISSED_INTERVALS * work.runtime.settings.sweep_interval
    if not any("deliveries" in w.queues and w.seen_at > alive_since for w in known_workers(work)):
        return "no delivery worker is alive"
    return delivery_trouble(facts)


def _note_failure(sweep_run: SweepRun, response: Response) -> None:
    if not 200 <= response.status < 300:
        reason = response.failure or f"HTTP {response.status}"
        log.warning("outbound heartbeat failed", reason=reason)
        sweep_run.note_failure(f"the request to TOCSIN_HEARTBEAT_URL ({reason})")
