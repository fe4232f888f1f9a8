"""Acknowledges many alerts at once."""

from collections.abc import Sequence

from sqlalchemy import select

from app.access import audit
from app.access.roles import Actor, Permission
from app.alerts.service import input_about
from app.alerts.standing import Standing
from app.domain.events.model import Cause
from app.domain.policies.silence import write_scope
from app.domain.search import Search
from app.pipeline.service import in_batches, process
from app.store.alert_queries import WHOLE_ALERTS
from app.store.alert_search import has_id_in, search_conditions
from app.store.flaps import IS_BETWEEN_FLAPS
from app.store.notes import NoteKind, store_notes
from app.store.runtime import Runtime, UnitOfWork, transactional
from app.store.tables.alerts import alerts


def acknowledge_matching(runtime: Runtime, actor: Actor, search: Search, note: str) -> int:
    """Returns how many were not yet acknowledged. If it is interrupted, call it again."""
    ids = _find(runtime, actor, search)
    return acknowledge_each(runtime, actor, ids, note, write_scope(search.match))


def acknowledge_each(
    runtime: Runtime, actor: Actor, ids: Sequence[int], note: str = "", match: str = ""
) -> int:
    """Each batch commits alone, so that intake never waits long for these alerts."""
    batches = in_batches(sorted(set(ids)))
    return sum(_acknowledge(runtime, actor, batch, note, match) for batch in batches)


@transactional
def _find(work: UnitOfWork, actor: Actor, search: Search) -> Sequence[int]:
    actor.require(Permission.RESPOND)
    ids: list[int] = []
    for scope in (Standing(work).is_unacknowledged, IS_BETWEEN_FLAPS):
        query = select(alerts.c.id).where(*search_conditions(work, search, scope))
        ids += work.execute(query).scalars()
    return ids


@transactional
def _acknowledge(work: UnitOfWork, actor: Actor, ids: list[int], note: str, match: str) -> int:
    actor.require(Permission.RESPOND)
    config, note = work.config(), work.runtime.redactor().text(note)
    rows = work.execute(WHOLE_ALERTS.where(has_id_in(ids)).order_by(alerts.c.id)).all()
    inputs = [input_about(row, Cause.ACKNOWLEDGED, actor.name, note) for row in rows]
    receipts = process(work, config, inputs) if inputs else []
    # One may have resolved, or been acknowledged, since it was found.
    done = [row.id for row, receipt in zip(rows, receipts, strict=True) if receipt]
    if done:
        store_notes(work, done, NoteKind.ACKNOWLEDGED, actor.name, note)
        subject = done[0] if len(done) == 1 else f"{len(done)} alerts"
        details = {"match": match, "alerts": done, "note": note}
        audit.record(work, actor, "alert.acknowledge", subject, **details)
    return len(done)
