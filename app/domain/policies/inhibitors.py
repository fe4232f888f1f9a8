"""Which firing alerts inhibit which.

An alert inhibits another when they share an inhibition key: an inhibition, with the values of
the labels that it requires to be equal.
"""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from app.domain.events.model import Event
from app.domain.policies.inhibition import InhibitionSet


class Inhibitor(NamedTuple):
    alert_id: int
    key: str
    inhibition: str

    @property
    def reason(self) -> str:
        return f"inhibited: alert {self.alert_id} is firing (inhibition {self.inhibition})"


class Inhibitors:
    """The firing alerts that have each key. Only the keys that were asked for are loaded."""

    def __init__(self, stored: Iterable[tuple[str, int, bool]] = ()) -> None:
        """Each entry is a key, an alert that has it, and whether that alert is itself inhibited."""
        self._by_key: dict[str, set[int]] = {}
        self._by_alert: dict[int, set[str]] = {}
        self._inhibited: set[int] = set()
        for key, alert_id, is_inhibited in stored:
            self._add(alert_id, key)
            self.mark(alert_id, is_inhibited=is_inhibited)

    def find(self, inhibitions: InhibitionSet, event: Event, alert_id: int) -> Inhibitor | None:
        """The oldest alert that inhibits this one, by the first inhibition that applies."""
        if inhibitions.is_empty or not (keys := inhibitions.keys_as_target(event)):
            return None
        for key, inhibition in keys.items():
            others = self._by_key.get(key, set()) - {alert_id}
            if others and inhibitions.needs_uninhibited_inhibitor(event, inhibition):
                others -= self._inhibited
            if others:
                return Inhibitor(min(others), key, inhibition)
        return None

    def replace(self, alert_id: int, keys: Collection[str]) -> None:
        for key in self._by_alert.pop(alert_id, ()):
            self._by_key[key].discard(alert_id)
        for key in keys:
            self._add(alert_id, key)

    def mark(self, alert_id: int, *, is_inhibited: bool) -> None:
        if is_inhibited:
            self._inhibited.add(alert_id)
        else:
            self._inhibited.discard(alert_id)

    def _add(self, alert_id: int, key: str) -> None:
        self._by_key.setdefault(key, set()).add(alert_id)
        self._by_alert.setdefault(alert_id, set()).add(key)
