"""Configuring escalations, and sending the reminders and steps that are due."""

from functools import lru_cache, partial

from sqlalchemy import select, update

from app.alerts.service import input_about
from app.alerts.unreached import report_if_no_one_is_reached
from app.base.errors import Unavailable
from app.domain.config import kinds
from app.domain.config.snapshot import Config
from app.domain.events.model import FIRING, Cause
from app.domain.expressions.conditions import check_compiled
from app.domain.matching.fields import digest_of_values
from app.domain.policies.escalation import Escalation
from app.pipeline.feeding import feed
from app.pipeline.service import LARGEST_BATCH, process
from app.resources.service import Resource
from app.store.alert_queries import WHOLE_ALERTS
from app.store.db import NOW
from app.store.runtime import UnitOfWork
from app.store.sweeps.run import Overtaken, SweepRun
from app.store.tables.alerts import alerts
from app.store.tables.sweeps import sweeps

_BATCHES_IN_A_RUN = 4


class Escalations(Resource[Escalation]):
    kind = kinds.ESCALATION

    def validate(self, item: Escalation) -> None:
        check_compiled("when", item.compiled)


escalations = Escalations()


def send_due_escalations(sweep_run: SweepRun) -> None:
    _replan_after_edits(sweep_run)
    due = WHOLE_ALERTS.where(alerts.c.escalate_at <= select(NOW).scalar_subquery())
    feed(sweep_run, due, lambda alert: input_about(alert, Cause.ESCALATED))
    sweep_run.run(report_if_no_one_is_reached)


def _replan_after_edits(sweep_run: SweepRun) -> None:
    """A few batches in each run, so that neither its size nor its failure holds up a due step."""
    try:
        for _ in range(_BATCHES_IN_A_RUN):
            if sweep_run.run(partial(_replan_batch, sweep_run.name)):
                return
    except (Overtaken, Unavailable):
        raise
    except Exception:
        sweep_run.skip("applying an edit to the open alerts")


def _replan_batch(sweep: str, work: UnitOfWork) -> bool:
    """Newest first. Returns whether all firing alerts are done.

    The bookmark is the digest of the plans and, until all are done, the last alert's id.
    """
    config, is_this_sweep = work.config(), sweeps.c.name == sweep
    bookmark = work.execute(select(sweeps.c.bookmark).where(is_this_sweep)).scalar()
    digest = _digest_of_plans(config)
    if bookmark == digest:
        return True
    known, _, last_id = (bookmark or "").partition(" ")
    firing = WHOLE_ALERTS.where(alerts.c.state == FIRING)
    if known == digest:
        firing = firing.where(alerts.c.id < int(last_id))
    if not config.items_of("escalation"):
        firing = firing.where(alerts.c.clocks.is_not(None))
    rows = work.execute(firing.order_by(alerts.c.id.desc()).limit(LARGEST_BATCH)).all()
    if rows:
        process(work, config, [input_about(row, Cause.REPLANNED) for row in rows])
    is_done = len(rows) < LARGEST_BATCH
    bookmark = digest if is_done else f"{digest} {rows[-1].id}"
    work.execute(update(sweeps).where(is_this_sweep).values(bookmark=bookmark))
    return is_done


@lru_cache(maxsize=1)
def _digest_of_plans(config: Config) -> str:
    """Of all that decides when an open alert's next step or contact is due."""
    parts = [
        sorted(config.items_of("escalation").items()),
        [(rule.plan, rule.enabled, rule.mode) for rule in config.rules.in_order if rule.plan],
        sorted((name, person.contacts) for name, person in config.roster.people.items()),
    ]
    return digest_of_values([repr(parts)])
