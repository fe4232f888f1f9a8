"""Everything that was configured at one revision. It never changes, and needs no database."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from app.channels.model import Channel
from app.channels.routing import Router
from app.checks.model import Check
from app.escalations.model import Escalation
from app.expressions.conditions import Selector
from app.heartbeats.model import Heartbeat
from app.inhibitions.model import InhibitionSet
from app.rules.ruleset import RuleSet
from app.schedules.model import Schedule
from app.silences.model import Silence, SilenceSet
from app.sources.model import Source, own_source
from app.sources.netgroups import Netgroup


class Config:
    def __init__(
        self,
        revision: int,
        items: Mapping[str, Mapping[str, Any]],
        silences: Iterable[Silence] = (),
        unreadable: Mapping[tuple[str, str], str] | None = None,
    ) -> None:
        self.revision = revision
        # Stored items that no longer validate, by kind and name, each with its problem.
        self.unreadable = unreadable or {}
        self._items = items
        self.sources: Mapping[str, Source] = self.items_of("source")
        self.channels: Mapping[str, Channel] = self.items_of("channel")
        self.netgroups: Mapping[str, Netgroup] = self.items_of("netgroup")
        self.schedules: Mapping[str, Schedule] = self.items_of("schedule")
        self.checks: Mapping[str, Check] = self.items_of("check")
        self.heartbeats: Mapping[str, Heartbeat] = self.items_of("heartbeat")
        self.rules = RuleSet(self.items_of("rule").values())
        self.inhibitions = InhibitionSet(self.items_of("inhibition").values())
        self.silences = SilenceSet(silences)

    def items_of(self, kind: str) -> Mapping[str, Any]:
        return self._items.get(kind, {})

    def changed(self, changes: Mapping[tuple[str, str], Any]) -> "Config":
        """A copy in which each kind and name has that item, or with None, has none."""
        items = {kind: dict(named) for kind, named in self._items.items()}
        for (kind, name), item in changes.items():
            items.setdefault(kind, {})[name] = item
            if item is None:
                del items[kind][name]
        return Config(self.revision, items)

    def with_silences(self, silences: Iterable[Silence]) -> "Config":
        return Config(self.revision, self._items, silences)

    def every_item(self) -> Iterator[tuple[str, str, Any]]:
        for kind, items in self._items.items():
            yield from ((kind, name, item) for name, item in items.items())

    def source(self, name: str) -> Source:
        """The named source, even if it is one of Tocsin's own or has been deleted."""
        return self.sources.get(name) or own_source(name)

    def rotation_count(self, kind: str, name: str) -> int:
        rotation = self.items_of("rotation").get(f"{kind} {name}")
        return rotation.count if rotation else 0

    @cached_property
    def enabled_channels(self) -> Mapping[str, Channel]:
        return {name: channel for name, channel in self.channels.items() if channel.enabled}

    @cached_property
    def approval_channels(self) -> list[str]:
        return sorted(name for name, one in self.enabled_channels.items() if one.approvals)

    @cached_property
    def router(self) -> Router:
        return Router(self.enabled_channels.values())

    @cached_property
    def escalations(self) -> Selector[Escalation]:
        by_name = sorted(self.items_of("escalation").items())
        return Selector(((one, one.compiled) for _, one in by_name if one.enabled), in_doubt=True)

    @cached_property
    def has_timers(self) -> bool:
        is_reminding = any(channel.remind_every for channel in self.enabled_channels.values())
        return is_reminding or bool(self.items_of("escalation"))
