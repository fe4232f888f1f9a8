"""Reads an alertmanager.yml, section by section."""

from pathlib import Path

from marshmallow import ValidationError

from app.base.errors import each_error
from app.config_files.document import config_of, read_entries
from app.config_files.loading import BadFiles, parse_file
from tocsin.importing.intervals import add_windows
from tocsin.importing.matchers import all_of, field_of, matchers_in
from tocsin.importing.receivers import channels_of
from tocsin.importing.result import Block, Imported
from tocsin.importing.routes import Route, add_rules, read_route

_INTERVALS = ("time_intervals", "mute_time_intervals")
_SECTIONS = ("global", "route", "receivers", "inhibit_rules", *_INTERVALS)
# Keyed by prefix.
_GLOBALS_READ = (
    "smtp_from",
    "smtp_smarthost",
    "smtp_auth_username",
    "smtp_auth_password",
    "smtp_require_tls",
    "slack_api_url",
    "pagerduty_url",
    "telegram_",
)


def convert(file: Path) -> Imported:
    documents = parse_file(file, {})
    if len(documents) != 1 or not isinstance(top := documents[0].value, dict) or "route" not in top:
        raise BadFiles(f"{file}: This is not an Alertmanager configuration: it has no route.")
    imported = Imported(file, documents[0])
    imported.add("sources", "prometheus", {"kind": "prometheus"})
    with imported.reading(()):
        root = read_route(imported, ("route",), top["route"], None)
        add_rules(imported, root, _read_receivers(imported, top, root))
        for position, block in enumerate(top.get("inhibit_rules") or ()):
            _add_inhibition(imported, ("inhibit_rules", str(position)), block)
        named = [one for section in _INTERVALS for one in top.get(section) or ()]
        add_windows(imported, root, {one["name"]: one.get("time_intervals") or [] for one in named})
        _note_the_rest(imported, top)
    _note_what_is_invalid(imported)
    return imported


def _read_receivers(imported: Imported, top: Block, root: Route) -> dict[str, list[Block]]:
    used = {route.settings["receiver"] for route in root.walk()}
    channels = {}
    for position, receiver in enumerate(top.get("receivers") or ()):
        path = ("receivers", str(position))
        with imported.reading(path):
            if receiver["name"] in used:
                channels[receiver["name"]] = channels_of(imported, path, receiver)
            else:
                imported.note(path, f"Not carried over: no route uses {receiver['name']}.")
    for route in root.walk():
        if (name := route.settings["receiver"]) not in channels:
            raise BadFiles(f"{imported.place(route.path)}: There is no receiver named {name}.")
    return channels


def _add_inhibition(imported: Imported, path: tuple[str, ...], block: Block) -> None:
    with imported.reading(path):
        cause, target = (matchers_in(block, f"{side}_") for side in ("source", "target"))
        inhibition = {
            "while_firing": all_of(matcher.as_strict_cel() for matcher in cause),
            "inhibit": all_of(matcher.as_strict_cel() for matcher in target),
            "equal": [field_of(label) for label in block.get("equal") or ()],
        }
    stem = next((matcher.value for matcher in cause if matcher.op == "="), "inhibition")
    imported.add("inhibitions", block.get("name") or stem, inhibition)
    if optional := [label for label in block.get("equal") or () if label != "alertname"]:
        text = (
            f"In Tocsin, an alert that has no {' or no '.join(optional)} is not inhibited by this."
        )
        imported.note((*path, "equal"), text)


def _note_the_rest(imported: Imported, top: Block) -> None:
    imported.note_unused((), top, _SECTIONS)
    defaults = top.get("global") or {}
    used = [key for key in defaults if key.startswith(_GLOBALS_READ)]
    imported.note_unused(("global",), defaults, used)


def _note_what_is_invalid(imported: Imported) -> None:
    try:
        config_of(read_entries(imported.document))
    except ValidationError as error:
        for (section, position, *field), text in each_error(error.messages):
            name = imported.document[section][int(position)]["name"]
            imported.notes.append(f"Fix by hand: {section[:-1]} {name}: {'.'.join(field)}: {text}")
