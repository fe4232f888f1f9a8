"""Tocsin keeps the Watchdog alert to itself, unless a dead man's switch may be waiting for it."""

from collections.abc import Mapping

from tocsin.importing.matchers import Matcher, exclude_each_other
from tocsin.importing.receivers import gets_alertmanagers_body
from tocsin.importing.result import Imported, Note, Spec
from tocsin.importing.routes import Route

_IS_WATCHDOG = Matcher("alertname", "=", "Watchdog")


def source_options(imported: Imported, root: Route, channels: Mapping[str, list[Spec]]) -> Spec:
    takers = [route for route in root.walk() if channels[route.receiver] and _may_take_it(route)]
    named = [route for route in takers if _names_it(route)]
    webhooks = [
        route for route in takers if any(map(gets_alertmanagers_body, channels[route.receiver]))
    ]
    for route in named:
        text = "Do not acknowledge Watchdog: that would stop its repeats."
        imported.notes.append(Note(route.block.place, text))
    if switches := named or webhooks:
        text = "Watchdog is routed like any alert, so Tocsin raises no WatchdogMissing."
        imported.note(switches[0].block.place, text)
        return {"watchdog": None}
    if takers:
        text = "Watchdog is sent to no one. Tocsin raises WatchdogMissing when it stops."
        imported.note(takers[0].block.place, text)
    return {}


def _may_take_it(route: Route) -> bool:
    """Whatever its other labels are."""
    return not exclude_each_other([_IS_WATCHDOG], route.required) and not any(
        all(one.label == "alertname" and one.accepts("Watchdog") for one in competitor.matchers)
        for competitor in route.competing_routes()
    )


def _names_it(route: Route) -> bool:
    return any(one.label == "alertname" and not one.accepts("") for one in route.required)
