"""Routes an alert to channels by their own min_severity and condition. Rules are separate."""

from collections.abc import Iterable

from app.domain.channels.model import Channel
from app.domain.events.model import Event
from app.domain.events.severity import RANK
from app.domain.expressions.conditions import Selector


class Router:
    def __init__(self, enabled: Iterable[Channel]) -> None:
        channels = sorted(enabled, key=lambda channel: channel.name)
        self._every_channel = [channel.name for channel in channels if channel.has_own_address]
        self._waking = {channel.name for channel in channels if channel.wakes}
        # By severity, the channels that have no `when` condition.
        self.unconditional = {
            severity: [
                one.name for one in channels if one.when is None and one.accepts_severity(severity)
            ]
            for severity in RANK
        }
        conditions = [(one, one.compiled) for one in channels if one.compiled is not None]
        self._conditional = Selector(conditions, on_error=True) if conditions else None

    def matching_channels(self, event: Event) -> list[str]:
        return self.without_second_page(self._matching(event), event)

    def without_second_page(self, channels: list[str], event: Event) -> list[str]:
        if event.paged_with is None:
            return channels
        return [name for name in channels if name not in self._waking]

    def _matching(self, event: Event) -> list[str]:
        if event.for_every_channel:
            return self._every_channel
        if event.rules_only:
            return []
        always = self.unconditional[event.severity]
        if self._conditional is None:
            return always
        matching = self._conditional.matching(event)
        return sorted(
            [*always, *(one.name for one in matching if one.accepts_severity(event.severity))]
        )
