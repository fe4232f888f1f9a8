"""Reads the stored state of targets."""

from dataclasses import fields

from sqlalchemy import select

from app.domain.watches.check_state import TargetState, after_close
from app.store.alert_queries import is_open
from app.store.runtime import UnitOfWork
from app.store.tables.watch import check_targets


def read_states(work: UnitOfWork, keys: list[str]) -> dict[str, TargetState]:
    columns = [check_targets.c[field.name] for field in fields(TargetState)]
    query = select(check_targets.c.key, is_open(check_targets.c.key), *columns)
    states = {}
    for key, has_open_alert, *values in work.execute(query.where(check_targets.c.key.in_(keys))):
        state = TargetState(*values)
        states[key] = after_close(state) if state.has_fired and not has_open_alert else state
    return states
