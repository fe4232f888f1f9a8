"""What keeps a firing alert's messages back just now: a silence, or another alert."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from app.base.clock import format_moment
from app.domain.config.snapshot import Config
from app.domain.events.model import Event
from app.store.alert_queries import each_firing
from app.store.db import Transaction
from app.store.tables.alerts import alerts

# The end of its inhibitor is noticed at once. This covers an inhibitor that changes instead.
INHIBITION_RECHECK = timedelta(minutes=1)

# Two, since one of them may be the alert itself.
_INHIBITORS = """
    SELECT token, array(
        SELECT alert_id FROM (
            SELECT alert_id FROM inhibitors WHERE inhibitors.token = wanted.token OFFSET 0
        ) AS held
        WHERE (SELECT resolved_at IS NULL FROM alerts WHERE id = held.alert_id) LIMIT 2
    )
    FROM unnest(%(tokens)s::text[]) AS wanted (token)
"""


class Hold(NamedTuple):
    reason: str
    until: datetime
    inhibited_by: int | None = None


class Holds:
    def __init__(self, tx: Transaction, config: Config, now: datetime) -> None:
        self._tx, self._config, self._now = tx, config, now
        self._inhibitors: dict[str, list[int]] = {}
        self._is_free: dict[int, bool] = {}

    def on(self, alert_id: int, event: Event) -> Hold | None:
        if silence := self._config.silences.covering(event, self._now):
            until = format_moment(silence.expires_at, self._now)
            return Hold(f"silenced: {silence.scope} until {until}", silence.expires_at)
        inhibitions = self._config.inhibitions
        if inhibitions.is_empty:
            return None
        for inhibitor, name in self._inhibitors_of(alert_id, event).items():
            # As when it was decided: no ring of alerts may keep each other quiet.
            if not inhibitions.keys_as_inhibitor(event) or self._is_uninhibited(inhibitor):
                reason = f"inhibited: alert {inhibitor} is firing (inhibition {name})"
                return Hold(reason, self._now + INHIBITION_RECHECK, inhibitor)
        return None

    def read_ahead(self, events: Iterable[Event]) -> None:
        """Saves a query for each."""
        inhibitions = self._config.inhibitions
        if not inhibitions.is_empty:
            self._read({token for event in events for token in inhibitions.keys_as_target(event)})

    def _inhibitors_of(self, alert_id: int, event: Event) -> Mapping[int, str]:
        """Each with the name of its inhibition."""
        tokens = self._config.inhibitions.keys_as_target(event)
        self._read(tokens)
        return {
            other: name
            for token, name in tokens.items()
            for other in self._inhibitors[token]
            if other != alert_id
        }

    def _is_uninhibited(self, alert_id: int) -> bool:
        if alert_id not in self._is_free:
            found = list(each_firing(self._tx, alerts.c.id == alert_id))
            self._is_free[alert_id] = any(not self._inhibitors_of(*alert) for alert in found)
        return self._is_free[alert_id]

    def _read(self, tokens: Iterable[str]) -> None:
        if unknown := [token for token in tokens if token not in self._inhibitors]:
            self._inhibitors.update(self._tx.execute_sql(_INHIBITORS, {"tokens": unknown}).all())
