"""The open alerts that hold each token, as far as one batch needs to know."""

from collections.abc import Collection, Iterable
from typing import NamedTuple


class Inhibitor(NamedTuple):
    alert_id: int
    token: str
    inhibition: str


class Inhibitors:
    def __init__(self, stored: Iterable[tuple[str, int, bool]] = ()) -> None:
        """Each entry is a token, an alert that holds it, and whether that is itself inhibited."""
        self._by_token: dict[str, set[int]] = {}
        self._by_alert: dict[int, set[str]] = {}
        self._inhibited: set[int] = set()
        for token, alert_id, is_inhibited in stored:
            self._add(alert_id, token)
            self.mark(alert_id, is_inhibited=is_inhibited)

    def replace(self, alert_id: int, tokens: Collection[str]) -> None:
        for token in self._by_alert.pop(alert_id, ()):
            self._by_token[token].discard(alert_id)
        for token in tokens:
            self._add(alert_id, token)

    def mark(self, alert_id: int, *, is_inhibited: bool) -> None:
        if is_inhibited:
            self._inhibited.add(alert_id)
        else:
            self._inhibited.discard(alert_id)

    def oldest_other(self, token: str, alert_id: int, *, must_be_free: bool) -> int | None:
        others = self._by_token.get(token, set()) - {alert_id}
        return min(others - self._inhibited if must_be_free else others, default=None)

    def _add(self, alert_id: int, token: str) -> None:
        self._by_token.setdefault(token, set()).add(alert_id)
        self._by_alert.setdefault(alert_id, set()).add(token)
