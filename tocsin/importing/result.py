"""What an import builds up: items, secrets, and notes on what could not be converted."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tocsin.importing.blocks import Block
from tocsin.importing.secrets import SecretList, free_name

# An item of the file that is written.
Spec = dict[str, Any]


class Note(NamedTuple):
    place: str
    # The summary has each text once, however many places it applies to.
    text: str
    detail: str = ""
    receiver: str | None = None
    # An integration of that receiver could not be converted.
    is_loss: bool = False


@dataclass
class Imported:
    document: dict[str, list[Spec]] = field(default_factory=dict)
    secrets: SecretList = field(default_factory=SecretList)
    notes: list[Note] = field(default_factory=list)
    # Those that a route uses, and for each, whether it now has a channel.
    receivers: dict[str, bool] = field(default_factory=dict)
    # Why the file must not be applied as it is.
    failures: list[str] = field(default_factory=list)

    def note(self, place: str, text: str, detail: str = "") -> None:
        self.notes.append(Note(place, text, detail))

    def note_unused(self, block: Block, used: Collection[str]) -> None:
        for key in block:
            if key not in used and block[key]:
                self.note(block.place_of(key), f"Not carried over: {key}.")

    def add(self, section: str, wanted_name: str, spec: Spec) -> Spec:
        """Add an item, under the nearest name that is valid and free."""
        items = self.document.setdefault(section, [])
        stem = re.sub(r"[^A-Za-z0-9_.]+", "-", wanted_name).strip("-_.")[:56] or "unnamed"
        items.append({"name": free_name(stem, "-", {item["name"] for item in items}), **spec})
        return items[-1]
