"""The changes whose effect a backtest cannot show, because they would have made other events."""

from collections.abc import Iterator

from app.config_files.planning import Plan

_KINDS_THAT_MAKE_EVENTS = ("check", "heartbeat", "monitor", "netgroup")
# A source has used these by the time that its event is stored.
_FIELDS_THAT_SHAPE_EVENTS = (
    "kind",
    "mapping",
    "ignore_labels",
    "allowed_fields",
    "severity",
    "resolve_after",
)


def changes_not_replayed(plan: Plan) -> Iterator[str]:
    for change in plan.changes:
        view = change.view(None)
        item = f"{view['kind']} {view['name']}"
        if view["kind"] in _KINDS_THAT_MAKE_EVENTS:
            yield item
        elif (view["kind"], view["action"]) == ("source", "update"):
            changed = (name for name in _FIELDS_THAT_SHAPE_EVENTS if name in view["after"])
            yield from (f"the {name} of {item}" for name in changed)
