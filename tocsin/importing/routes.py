"""The routing tree as a list of rules.

A route delivers if an alert reaches it and none of its children takes the alert. So each rule comes
after its children's, and stops later rules where Alertmanager would look no further. Where `stop`
is not enough, the rule's condition excludes the other routes.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from app.base.errors import FieldPath
from app.config_files.reading import typed
from tocsin.importing.matchers import (
    Matcher,
    all_of,
    exclude_each_other,
    field_of,
    matchers_in,
    not_all_of,
)
from tocsin.importing.result import Block, Imported

# Rules written later have 100 by default, and must not be stopped by these.
FIRST_PRIORITY = 1000

_INHERITED: Block = {
    "receiver": None,
    "group_by": [],
    "group_wait": "30s",
    "group_interval": "5m",
    "repeat_interval": "4h",
}
_OWN = ("match", "match_re", "matchers", "continue", "routes")
TIMED = ("mute_time_intervals", "active_time_intervals")


@dataclass(eq=False)
class Route:
    path: FieldPath
    block: Block
    parent: "Route | None"
    settings: Block
    matchers: list[Matcher]
    continues: bool
    children: list["Route"] = field(default_factory=list)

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


def read_route(imported: Imported, path: FieldPath, block: Block, parent: Route | None) -> Route:
    with imported.reading(path):
        inherited = parent.settings if parent else _INHERITED
        own = {key: block[key] for key in _INHERITED if block.get(key) not in (None, "")}
        continues = typed(block.get("continue") or "false", {"type": "boolean"}) is True
        settings = {**inherited, **own}
        route = Route(path, block, parent, settings, matchers_in(block), continues and bool(parent))
        imported.note_unused(path, block, [*_INHERITED, *_OWN, *TIMED])
        for position, child in enumerate(block.get("routes") or ()):
            child_path = (*path, "routes", str(position))
            route.children.append(read_route(imported, child_path, child or {}, route))
    return route


def add_rules(imported: Imported, root: Route, channels: Mapping[str, list[Block]]) -> None:
    def delivers(route: Route) -> bool:
        return bool(channels[route.settings["receiver"]])

    # Whatever such a route takes, one of its rules stops.
    stopping = {
        route
        for route in root.walk()
        if all(one.is_final and delivers(one) for one in route.walk())
    }
    grouped_as: dict[str, Route] = {}
    for number, route in enumerate(filter(delivers, root.walk())):
        receiver, required = route.settings["receiver"], route.required
        competing_routes = [
            competitor.matchers
            for competitor in route.competing_routes()
            if competitor not in stopping and not exclude_each_other(competitor.matchers, required)
        ]
        conditions = [*(one.as_cel() for one in required), *map(not_all_of, competing_routes)]
        rule = {
            "description": f"The route to receiver {receiver}.",
            "when": all_of(conditions),
            "action": {"kind": "notify", "channels": [one["name"] for one in channels[receiver]]},
            "priority": FIRST_PRIORITY + 10 * number,
            **({"stop": True} if route.is_final and route.parent else {}),
        }
        imported.add("rules", f"to {receiver}", rule)
        _carry_grouping(imported, route, grouped_as.setdefault(receiver, route), channels[receiver])


def _carry_grouping(imported: Imported, route: Route, first: Route, channels: list[Block]) -> None:
    """Tocsin groups by channel, so a receiver's first route sets its grouping."""
    settings = route.settings
    if settings != first.settings:
        line = imported.parsed.line_of(first.path)
        imported.note(
            route.path, f"Not carried over: its grouping and timing. Line {line}'s apply."
        )
    if route is not first:
        return
    labels = [field_of(label) for label in settings["group_by"]]
    for channel in channels:
        channel["remind_every"] = settings["repeat_interval"]
        if "..." in settings["group_by"]:
            channel["group_by"] = None
        else:
            timing = {key: settings[key] for key in ("group_wait", "group_interval")}
            channel.update(group_by=labels, **timing)
