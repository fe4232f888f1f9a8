"""Silences that cover some episodes by their ids, so that a later one is never silenced."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from app.domain.policies.silence import Silence, in_force, silence_from


@dataclass(frozen=True)
class EpisodeSilence(Silence):
    """Its matchers only describe its alerts."""

    # Each alert's dedup key, by its id. The first alert of a flapping stands for all its flaps.
    episodes: Mapping[int, str] = field(default_factory=dict)

    @cached_property
    def scope(self) -> str:
        return "this episode"


class EpisodeSilences:
    def __init__(self, silences: Iterable[EpisodeSilence]) -> None:
        self._by_alert: dict[int | None, list[Silence]] = {}
        self._ids_by_key: dict[str, set[int]] = {}
        for silence in silences:
            for alert_id, key in silence.episodes.items():
                self._by_alert.setdefault(alert_id, []).append(silence)
                self._ids_by_key.setdefault(key, set()).add(silence.id)

    def __bool__(self) -> bool:
        return bool(self._by_alert)

    def matching(self, alert_ids: Sequence[int | None]) -> list[Silence]:
        """Give an alert's id and its `flap_id`. The silence that ends last is first."""
        found = {one.id: one for id_ in alert_ids for one in self._by_alert.get(id_, ())}
        return sorted(found.values(), key=lambda silence: silence.expires_at, reverse=True)

    def active_for(self, alert_ids: Sequence[int | None], now: datetime) -> Silence | None:
        return in_force(self.matching(alert_ids), now) if self else None

    def ids_for(self, keys: Iterable[str]) -> set[int]:
        """The silences that may cover the open alerts of these keys."""
        return {id_ for key in keys for id_ in self._ids_by_key.get(key, ())} if self else set()


def any_silence_from(row: Any) -> Silence:
    silence = silence_from(row)
    if row.episodes is None:
        return silence
    episodes = {int(alert_id): key for alert_id, key in row.episodes.items()}
    return EpisodeSilence(**vars(silence), episodes=episodes)
