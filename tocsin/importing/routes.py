"""Alertmanager's routing tree."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tocsin.importing.blocks import Block, reading
from tocsin.importing.matchers import Matcher, matchers_in
from tocsin.importing.result import Spec

_INHERITED: Spec = {
    "receiver": None,
    "group_by": [],
    "group_wait": "30s",
    "group_interval": "5m",
    "repeat_interval": "4h",
}
_OWN = ("match", "match_re", "matchers", "continue", "routes", "labels")
_OPERATORS = ("=", "!=", "=~", "!~")
TIMED = ("mute_time_intervals", "active_time_intervals")


@dataclass(eq=False)
class Route:
    block: Block
    parent: "Route | None"
    settings: Spec
    matchers: list[Matcher]
    continues: bool
    children: list["Route"] = field(default_factory=list)

    @property
    def receiver(self) -> str:
        return str(self.settings["receiver"])

    @property
    def key(self) -> str:
        """What Alertmanager begins a groupKey with. Receivers may tell incidents apart by it."""
        anchored = {
            Matcher(label, "=~", value or "")
            for label, value in self.block.child("match_re").items()
        }
        shown = [
            one._replace(value=f"^(?:{one.value})$") if one in anchored else one
            for one in self.matchers
        ]
        shown.sort(key=lambda one: (one.label, one.value, _OPERATORS.index(one.op)))
        own = f"{{{','.join(map(str, shown))}}}"
        return f"{self.parent.key}/{own}" if self.parent else own

    @property
    def scope(self) -> str:
        return f"{{{', '.join(map(str, self.required))}}}" if self.required else "The default route"

    @property
    def lineage(self) -> list["Route"]:
        return [*(self.parent.lineage if self.parent else ()), self]

    @property
    def required(self) -> list[Matcher]:
        return [matcher for route in self.lineage for matcher in route.matchers]

    @property
    def is_final(self) -> bool:
        """Once it delivers, no later route can."""
        return not any(route.continues for route in self.lineage)

    def competing_routes(self) -> Iterator["Route"]:
        """The routes that take an alert away from this one."""
        for route in self.lineage:
            if route.parent is not None:
                elder = route.parent.children[: route.parent.children.index(route)]
                yield from (one for one in elder if not one.continues)
        yield from self.children

    def walk(self) -> Iterator["Route"]:
        for child in self.children:
            yield from child.walk()
        yield self


def read_route(block: Block, parent: Route | None) -> Route:
    with reading(block.place):
        # Alertmanager would refuse the file, and a misspelt `matchers` would take every alert.
        if unknown := [key for key in block if key not in (*_INHERITED, *_OWN, *TIMED)]:
            raise ValueError(f"A route has no field {unknown[0]}")
        inherited = parent.settings if parent else _INHERITED
        own = {key: block[key] for key in _INHERITED if block.get(key) not in (None, "")}
        if parent is None and "receiver" not in own:
            raise ValueError("The top route needs a receiver")
        if "group_by" in own:
            own["group_by"] = block.words("group_by")
        continues = block.flag("continue") and parent is not None
        route = Route(block, parent, {**inherited, **own}, matchers_in(block), continues)
        route.children = [read_route(child, route) for child in block.children("routes")]
    return route
