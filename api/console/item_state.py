"""The part of an item's page that stands above its settings: its state and history.

A section fills it with `templates/state/SECTION.html`, and adds buttons to the heading with
`templates/state/SECTION_actions.html`. Both get `item` and `state`.
"""

from collections.abc import Callable, Mapping

from app.resources.service import ItemView

StateReader = Callable[[ItemView], Mapping[str, object]]

_readers: dict[str, StateReader] = {}


def state_of(*sections: str) -> Callable[[StateReader], StateReader]:
    """Registers the function that reads `state` for the items of these sections."""

    def register(reader: StateReader) -> StateReader:
        _readers.update(dict.fromkeys(sections, reader))
        return reader

    return register


def read_state(section: str, item: ItemView) -> Mapping[str, object]:
    return _readers[section](item) if section in _readers else {}
