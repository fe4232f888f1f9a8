"""What an import tells its user: a short summary, and every note with its line."""

from collections.abc import Iterable, Iterator, Mapping

from tocsin.importing.result import Imported, Note
from tocsin.importing.secrets import Secret

_MOST_NAMED = 4
_MOST_FAILURES = 10


def details(imported: Imported, unset: Mapping[str, Secret]) -> Iterator[str]:
    yield from imported.failures
    for note in dict.fromkeys(sorted(imported.notes, key=lambda one: not one.is_loss)):
        whose = (
            f"{'Lost' if note.is_loss else 'Changed'}: {note.receiver}: " if note.receiver else ""
        )
        yield f"{note.place}: {whose}{note.text} {note.detail}".rstrip()
    for name, secret in unset.items():
        yield f"{secret.place}: Set {name} to {secret.description}."


def summary(imported: Imported, unset: Mapping[str, Secret]) -> Iterator[str]:
    by_fate: dict[str, list[str]] = {
        "Carried over": [],
        "Changed": [],
        "Partly lost": [],
        "Lost": [],
    }
    for receiver in imported.receivers:
        by_fate[_fate_of(imported, receiver)].append(receiver)
    for fate, receivers in by_fate.items():
        if receivers:
            yield f"{fate} ({len(receivers)}): {', '.join(receivers)}"
            notes = [note for note in imported.notes if note.receiver in receivers]
            yield from _reasons(notes, receivers)
    general = [note for note in imported.notes if note.receiver is None]
    for text, places in _by_text((note.text, note.place) for note in general).items():
        yield f"{_some_of(places, most=1)}: {text}"
    if unset:
        yield _secrets_to_set(unset)
    if imported.notes or unset:
        yield "The top of the new file has each of these, with its line."
    if imported.failures:
        yield "Do not apply the new file until these are fixed:"
        yield from (f"  {failure}" for failure in imported.failures[:_MOST_FAILURES])
        if more := imported.failures[_MOST_FAILURES:]:
            yield f"  … and {len(more)} more."


def _fate_of(imported: Imported, receiver: str) -> str:
    notes = [note for note in imported.notes if note.receiver == receiver]
    if any(note.is_loss for note in notes):
        return "Partly lost" if imported.receivers[receiver] else "Lost"
    return "Changed" if notes else "Carried over"


def _reasons(notes: list[Note], receivers: list[str]) -> Iterator[str]:
    for text, names in _by_text((note.text, note.receiver or "") for note in notes).items():
        whose = "each" if len(names) == len(receivers) > 1 else _some_of(names)
        yield f"  {whose}: {text}"


def _secrets_to_set(unset: Mapping[str, Secret]) -> str:
    hint = " --secrets-dir writes their values." if any(one.value for one in unset.values()) else ""
    return f"Secrets to set: {_some_of(list(unset), most=2)}.{hint}"


def _by_text(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for text, subject in dict.fromkeys(pairs):
        grouped.setdefault(text, []).append(subject)
    return grouped


def _some_of(names: list[str], most: int = _MOST_NAMED) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
