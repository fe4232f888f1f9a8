"""Everything that was configured at one revision. It never changes, and needs no database."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from app.domain.channels.model import Channel
from app.domain.channels.routing import Router
from app.domain.config.unreadable import UnreadableItem
from app.domain.events.model import Event
from app.domain.expressions.conditions import Selector
from app.domain.jobs.action import JobAction
from app.domain.jobs.schedule import Schedule
from app.domain.policies.episode_silences import EpisodeSilence, EpisodeSilences
from app.domain.policies.escalation import Escalation
from app.domain.policies.inhibition import InhibitionSet
from app.domain.policies.silence import Silence, SilenceSet
from app.domain.rotas.roster import Roster
from app.domain.rotas.rota import Override
from app.domain.rules.ruleset import RuleSet
from app.domain.runbooks.model import Runbook
from app.domain.sources.model import Source, own_source
from app.domain.sources.netgroups import Netgroup
from app.domain.watches.check import Check
from app.domain.watches.heartbeat import Heartbeat


class Config:
    def __init__(
        self,
        revision: int,
        items: Mapping[str, Mapping[str, Any]],
        silences: Iterable[Silence] = (),
        unreadable: Iterable[UnreadableItem] = (),
        overrides: Sequence[Override] = (),
    ) -> None:
        self.revision = revision
        # Stored items that no longer validate, by kind and name. `items` may hold a stand-in.
        self.unreadable = {(one.kind, one.name): one for one in unreadable}
        self._items = items
        self.sources: Mapping[str, Source] = self.items_of("source")
        self.channels: Mapping[str, Channel] = self.items_of("channel")
        self.netgroups: Mapping[str, Netgroup] = self.items_of("netgroup")
        self.schedules: Mapping[str, Schedule] = self.items_of("schedule")
        self.checks: Mapping[str, Check] = self.items_of("check")
        self.heartbeats: Mapping[str, Heartbeat] = self.items_of("heartbeat")
        self.runbooks: Mapping[str, Runbook] = self.items_of("runbook")
        rules = self.items_of("rule").values()
        self.rules = RuleSet(rule.cooling_down_by(self.runbooks) for rule in rules)
        self.inhibitions = InhibitionSet(self.items_of("inhibition").values())
        silences = list(silences)
        self.silences = SilenceSet(s for s in silences if not isinstance(s, EpisodeSilence))
        self.episode_silences = EpisodeSilences(
            s for s in silences if isinstance(s, EpisodeSilence)
        )
        # Oldest first. Those that are over stay, for calendars and backtests.
        self._overrides = overrides

    def items_of(self, kind: str) -> Mapping[str, Any]:
        return self._items.get(kind, {})

    def silence_for(self, event: Event, now: datetime, *alert_ids: int | None) -> Silence | None:
        """The silence in force over an alert, given its event, its id and its `flap_id`."""
        by_matchers = self.silences.active_for(event, now)
        return by_matchers or self.episode_silences.active_for(alert_ids, now)

    def changed(self, changes: Mapping[tuple[str, str], Any]) -> "Config":
        """A copy with these items replaced. None deletes an item."""
        items = {kind: dict(named) for kind, named in self._items.items()}
        for (kind, name), item in changes.items():
            items.setdefault(kind, {})[name] = item
            if item is None:
                del items[kind][name]
        still_unreadable = [one for key, one in self.unreadable.items() if key not in changes]
        return Config(self.revision, items, (), still_unreadable, self._overrides)

    def with_silences(self, silences: Iterable[Silence]) -> "Config":
        unreadable = self.unreadable.values()
        return Config(self.revision, self._items, silences, unreadable, self._overrides)

    def stored_of(self, kind: str) -> Mapping[str, Any]:
        """Like `items_of`, but an unreadable item is an UnreadableItem, not its stand-in."""
        unreadable = {one.name: one for one in self.unreadable.values() if one.kind == kind}
        return {**self.items_of(kind), **unreadable} if unreadable else self.items_of(kind)

    def every_item(self) -> Iterator[tuple[str, str, Any]]:
        """The kind, name and value of each readable item."""
        for kind, items in self._items.items():
            for name, item in items.items():
                if (kind, name) not in self.unreadable:
                    yield kind, name, item

    def names_without_stand_in(self, kind: str) -> list[str]:
        """The names of the unreadable items that have no stand-in."""
        if not self.unreadable:
            return []
        unreadable = self.unreadable.values()
        return [one.name for one in unreadable if one.kind == kind and one.stand_in is None]

    def source(self, name: str) -> Source:
        """The named source, even if it is one of Tocsin's own or has been deleted."""
        return self.sources.get(name) or own_source(name)

    def runs_from_git(self, action: JobAction) -> bool:
        named = action.code_source
        code = self.items_of(named[0]).get(named[1]) if named else None
        return code is not None and code.git is not None

    def rotation_count(self, kind: str, name: str) -> int:
        rotation = self.items_of("rotation").get(f"{kind} {name}")
        if rotation is None and ("rotation", f"{kind} {name}") in self.unreadable:
            # Above every count so far, so that no retired token works again.
            return self.revision + 1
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
    def router_including_disabled(self) -> Router:
        return Router(self.channels.values())

    @cached_property
    def escalations(self) -> Selector[Escalation]:
        by_name = sorted(self.items_of("escalation").items())
        return Selector(((one, one.compiled) for _, one in by_name if one.enabled), on_error=True)

    @cached_property
    def roster(self) -> Roster:
        return Roster(self.items_of("person"), self.items_of("rota"), self._overrides)

    @cached_property
    def has_timers(self) -> bool:
        is_reminding = any(channel.remind_every for channel in self.enabled_channels.values())
        return is_reminding or bool(self.items_of("escalation"))
