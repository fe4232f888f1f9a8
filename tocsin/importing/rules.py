"""The routing tree as a list of rules, each with channels of its own.

A route delivers if an alert reaches it and none of its children takes the alert. So each rule comes
after its children's, and stops later rules where Alertmanager would look no further. Where `stop`
is not enough, the rule's condition excludes the other routes.

Tocsin groups by channel, and Alertmanager by route. If two routes shared a channel, an alert of one
could join an incident of the other that someone has already acknowledged.
"""

import re
from collections.abc import Mapping

from app.base.durations import format_duration, parse_duration
from tocsin.importing.blocks import reading
from tocsin.importing.matchers import all_of, exclude_each_other, field_of, not_all_of
from tocsin.importing.receivers import gets_alertmanagers_body
from tocsin.importing.result import Imported, Note, Spec
from tocsin.importing.routes import Route

# Rules written later have 100 by default, and must not be stopped by these.
FIRST_PRIORITY = 1000

# A route's field: the channel's, and the shortest and longest value that it takes.
_TIMINGS = {
    "group_wait": ("group_wait", "0s", "1d"),
    "group_interval": ("group_interval", "0s", "1d"),
    "repeat_interval": ("remind_every", "1s", "30d"),
}


def add_rules(imported: Imported, root: Route, channels: Mapping[str, list[Spec]]) -> None:
    def delivers(route: Route) -> bool:
        return bool(channels[route.receiver])

    # Whatever such a route takes, one of its rules stops.
    stopping = {
        route
        for route in root.walk()
        if all(one.is_final and delivers(one) for one in route.walk())
    }
    for number, route in enumerate(filter(delivers, root.walk())):
        required = route.required
        competing_routes = [
            competitor.matchers
            for competitor in route.competing_routes()
            if competitor not in stopping and not exclude_each_other(competitor.matchers, required)
        ]
        conditions = [*(one.as_cel() for one in required), *map(not_all_of, competing_routes)]
        names = _add_channels(imported, route, channels[route.receiver])
        rule = {
            "description": f"The route to receiver {route.receiver}.",
            "when": all_of(conditions),
            "action": {"kind": "notify", "channels": names},
            "priority": FIRST_PRIORITY + 10 * number,
            **({"stop": True} if route.is_final and route.parent else {}),
        }
        imported.add("rules", f"to {route.receiver}", rule)


def _add_channels(imported: Imported, route: Route, specs: list[Spec]) -> list[str]:
    with reading(route.block.place):
        own = {"min_severity": None, "group_by": _group_by(route), **_timing(imported, route)}
    names: list[str] = []
    for spec in specs:
        wanted = f"{route.receiver} {spec['kind']}" if names else route.receiver
        key = {"route_key": route.key} if gets_alertmanagers_body(spec) and route.parent else {}
        names.append(imported.add("channels", wanted, {**spec, **key, **own})["name"])
    return names


def _group_by(route: Route) -> list[str]:
    labels = route.settings["group_by"]
    # With null, a channel would not wait either.
    return ["fingerprint"] if "..." in labels else [field_of(label) for label in labels]


def _timing(imported: Imported, route: Route) -> Spec:
    timing = {}
    for key, (field, shortest, longest) in _TIMINGS.items():
        in_days = re.sub(r"(\d+)y", lambda years: f"{365 * int(years[1])}d", route.settings[key])
        wanted = parse_duration(in_days)
        allowed = min(max(wanted, parse_duration(shortest)), parse_duration(longest))
        timing[field] = format_duration(allowed)
        if allowed != wanted:
            text = f"Its {key} is now {timing[field]}, which is Tocsin's limit."
            imported.notes.append(Note(route.block.place, text, receiver=route.receiver))
    return timing
