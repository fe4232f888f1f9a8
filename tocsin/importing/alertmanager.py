"""Converts Alertmanager's configuration, section by section."""

from collections.abc import Sequence
from pathlib import Path

from marshmallow import ValidationError

from app.base.errors import each_error
from app.base.redaction import SHORTEST_KNOWN_VALUE
from app.config_files.document import config_of, read_entries
from app.config_files.loading import BadFiles
from tocsin.importing.blocks import Block, reading
from tocsin.importing.inhibitions import add_inhibition
from tocsin.importing.inputs import read_config
from tocsin.importing.intervals import add_windows
from tocsin.importing.receivers import channels_of, integrations_of
from tocsin.importing.result import Imported, Spec
from tocsin.importing.routes import Route, read_route
from tocsin.importing.rules import add_rules
from tocsin.importing.watchdog import source_options

_INTERVALS = ("time_intervals", "mute_time_intervals")
# What `templates` and `global` change is noted at each integration.
_SECTIONS = ("global", "templates", "route", "receivers", "inhibit_rules", *_INTERVALS)


def convert(
    files: Sequence[Path], *, any_namespace: bool = False, channels_off: bool = False
) -> Imported:
    imported = Imported()
    top = read_config(imported, files, any_namespace=any_namespace)
    source = imported.add("sources", "prometheus", {"kind": "prometheus"})
    with reading(top.place):
        root = read_route(top.child("route"), None)
        channels = _read_receivers(imported, top, root)
        source.update(source_options(imported, root, channels))
        add_rules(imported, root, channels)
        _fail_if_routed_by_secret(imported, root)
        for block in top.children("inhibit_rules"):
            add_inhibition(imported, block)
        named = [one for section in _INTERVALS for one in top.children(section)]
        add_windows(imported, root, {one["name"]: one.children("time_intervals") for one in named})
        imported.note_unused(top, _SECTIONS)
        if (timeout := top.child("global").get("resolve_timeout")) not in (None, "5m"):
            source["resolve_after"] = timeout
    for channel in imported.document.get("channels", []) if channels_off else ():
        channel["enabled"] = False
    _fail_if_invalid(imported)
    return imported


def _read_receivers(imported: Imported, top: Block, root: Route) -> dict[str, list[Spec]]:
    receivers: dict[str, Block] = {}
    for receiver in top.children("receivers"):
        with reading(receiver.place):
            if receivers.setdefault(receiver["name"], receiver) is not receiver:
                raise ValueError(f"There is already a receiver named {receiver['name']}")
    for route in root.walk():
        if route.receiver not in receivers:
            raise BadFiles(f"{route.block.place}: There is no receiver named {route.receiver}.")
    used = {route.receiver for route in root.walk()}
    channels = {}
    for name, receiver in receivers.items():
        if name in used:
            with reading(receiver.place):
                channels[name] = channels_of(imported, receiver, top.child("global"))
            imported.receivers[name] = bool(channels[name])
    if unused := [
        name for name in receivers if name not in used and integrations_of(receivers[name])
    ]:
        imported.note(
            top.place_of("receivers"),
            f"No route uses these, so they are left out: {', '.join(unused)}.",
        )
    for route in root.walk():
        had, has = len(integrations_of(receivers[route.receiver])), len(channels[route.receiver])
        # The one that is lost may be the pager, and the one that is left a quiet chat.
        if has < had:
            whom = f"only {has} of its {had} integrations" if has else "no one there"
            lost = f"{route.scope} went to {route.receiver}, and would now reach {whom}."
            imported.failures.append(f"{route.block.place}: {lost}")
    return channels


def _fail_if_routed_by_secret(imported: Imported, root: Route) -> None:
    for name, secret in imported.secrets.by_name.items():
        if secret.value is None or len(secret.value) < SHORTEST_KNOWN_VALUE:
            continue
        for route in root.walk():
            if any(secret.value in matcher.value for matcher in route.matchers):
                imported.failures.append(
                    f"{route.block.place}: The value of {name} is redacted from every label, so"
                    " this route would not see it. Give the receiver a new secret."
                )


def _fail_if_invalid(imported: Imported) -> None:
    try:
        config_of(read_entries(imported.document))
    except ValidationError as error:
        for (section, position, *field), text in each_error(error.messages):
            name = imported.document[section][int(position)]["name"]
            imported.failures.append(
                f"Fix by hand: {section[:-1]} {name}: {'.'.join(field)}: {text}"
            )
