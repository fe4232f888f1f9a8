"""Inhibit rules as inhibitions."""

from app.domain.policies.inhibition import ALERTMANAGER
from tocsin.importing.blocks import Block, reading
from tocsin.importing.matchers import Matcher, all_of, field_of, matchers_in
from tocsin.importing.result import Imported

_SIDES = ("source", "target")
_KEYS = [f"{side}_{form}" for side in _SIDES for form in ("match", "match_re", "matchers")]
_FROM_PROMETHEUS = 'event.kind in ["prometheus", "alertmanager"]'


def add_inhibition(imported: Imported, block: Block) -> None:
    with reading(block.place):
        cause, target = (matchers_in(block, f"{side}_") for side in _SIDES)
    imported.note_unused(block, [*_KEYS, "equal", "name"])
    inhibition = {
        "while_firing": _condition(cause),
        "inhibit": _condition(target),
        "equal": [field_of(label) for label in block.words("equal")],
        "equal_if_missing": True,
        "overlap": ALERTMANAGER,
    }
    stem = next((one.value for one in (*cause, *target) if one.op == "="), "inhibition")
    imported.add("inhibitions", block.get("name") or stem, inhibition)


def _condition(matchers: list[Matcher]) -> str:
    conditions = [matcher.as_strict_cel() for matcher in matchers]
    # Alertmanager never saw Tocsin's own alerts, which lack most labels.
    if all(matcher.accepts("") for matcher in matchers):
        conditions.append(_FROM_PROMETHEUS)
    return all_of(conditions)
