"""Whether a silence or an inhibition delays a firing alert's queued messages right now."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from app.base.clock import format_moment
from app.domain.config.snapshot import Config
from app.domain.events.model import Event
from app.domain.policies.inhibitors import Inhibitor
from app.pipeline.inhibitors import read_inhibitors
from app.store.alert_queries import each_firing
from app.store.db import Transaction
from app.store.tables.alerts import alerts

# An inhibitor that ends is noticed at once. One that stops matching is noticed within this time.
INHIBITION_RECHECK = timedelta(minutes=1)
# Two, because one of them may be the alert itself.
_INHIBITORS_PER_KEY = 2


class Hold(NamedTuple):
    reason: str
    until: datetime
    inhibited_by: int | None = None


class Holds:
    def __init__(self, tx: Transaction, config: Config, now: datetime) -> None:
        self._tx, self._config, self._now = tx, config, now
        self._inhibitors: dict[str, list[int]] = {}
        self._uninhibited: dict[int, bool] = {}

    def on(self, alert_id: int, event: Event) -> Hold | None:
        if silence := self._config.silence_for(event, self._now, alert_id):
            until = format_moment(silence.expires_at, self._now)
            return Hold(f"silenced: {silence.scope} until {until}", silence.expires_at)
        inhibitions = self._config.inhibitions
        if inhibitions.is_empty:
            return None
        for inhibitor in self._inhibitors_of(alert_id, event):
            is_guarded = inhibitions.needs_uninhibited_inhibitor(event, inhibitor.inhibition)
            if not is_guarded or self._is_uninhibited(inhibitor.alert_id):
                return Hold(inhibitor.reason, self._now + INHIBITION_RECHECK, inhibitor.alert_id)
        return None

    def read_ahead(self, events: Iterable[Event]) -> None:
        """Read the inhibitors of all these events in one query."""
        inhibitions = self._config.inhibitions
        if not inhibitions.is_empty:
            self._read({key for event in events for key in inhibitions.keys_as_target(event)})

    def _inhibitors_of(self, alert_id: int, event: Event) -> list[Inhibitor]:
        keys = self._config.inhibitions.keys_as_target(event)
        self._read(keys)
        by_alert = {
            other: Inhibitor(other, key, inhibition)
            for key, inhibition in keys.items()
            for other in self._inhibitors[key]
            if other != alert_id
        }
        return list(by_alert.values())

    def _is_uninhibited(self, alert_id: int) -> bool:
        """Worked out here, because an alert's row may not show its newest inhibitor yet."""
        if alert_id not in self._uninhibited:
            found = list(each_firing(self._tx, alerts.c.id == alert_id))
            self._uninhibited[alert_id] = any(not self._inhibitors_of(*alert) for alert in found)
        return self._uninhibited[alert_id]

    def _read(self, keys: Iterable[str]) -> None:
        if unknown := [key for key in keys if key not in self._inhibitors]:
            self._inhibitors.update({key: [] for key in unknown})
            for key, alert_id, _ in read_inhibitors(self._tx, unknown, _INHIBITORS_PER_KEY):
                self._inhibitors[key].append(alert_id)
