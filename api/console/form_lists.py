"""The controls for lists of plain values."""

import re
import shlex
from typing import Any

from marshmallow import missing

from api.console.form_controls import EMPTY, Control
from api.console.form_words import example_for
from app.base.errors import Invalid
from app.config_files.reading import typed
from app.config_files.shapes import type_of
from app.domain.jobs.placeholders import PLACEHOLDER
from app.domain.policies.matcher_notation import read_matchers, write_matcher

_LONGEST_LINE = 80
# More boxes than this must be scrolled through.
_MOST_IN_VIEW = 12
# Half of a surrogate pair, which no posted text can hold.
_HELD_SPACE = "\ud800"
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*["]""")
# A word that a shell would act on, or a semicolon at the end of a word.
_SHELL_OPERATOR = re.compile(r"(?<!\S)(?:\|\|?|&&?|<|[12]?>>?(?:&[12])?)(?!\S)|;(?!\S)")


class Lines(Control):
    """A list with one entry on each line."""

    widget = "lines"

    @property
    def hint(self) -> str:
        return ", ".join(self.default) if self.default else example_for(self.field)

    @property
    def advice(self) -> str:
        return "One on each line."

    def can_show(self, entries: list[Any]) -> bool:
        text = self._joined(entries)
        return all(map(str.isprintable, text.split("\n"))) and self._entries_in(text) == entries

    def locate(self, inner_path: str, problem: str) -> tuple[str, str]:
        number, entries = inner_path.partition(".")[0], self._split(self.text)
        if number.isdigit() and int(number) < len(entries):
            return self.path, f"“{entries[int(number)][:60]}”: {problem}"
        return self.path, problem

    def _read(self) -> Any:
        return self._entries_in(self.text) or missing

    def _write(self, value: Any) -> None:
        self._set(self._joined(value))

    def _entries_in(self, text: str) -> list[Any]:
        return [typed(entry, self.shape["items"]) for entry in self._split(text)]

    def _split(self, text: str) -> list[str]:
        return [line.strip() for line in text.split("\n") if line.strip()]

    def _joined(self, entries: list[Any]) -> str:
        return "\n".join(map(str, entries))


class Words(Lines):
    """A list of numbers or of fields' names, on one line."""

    widget = "text"

    @property
    def advice(self) -> str:
        return "Put commas between them."

    @property
    def switches(self) -> dict[str, str]:
        one_group = {EMPTY: "All in one group"} if self.field == "group_by" else {}
        return super().switches | one_group

    def _split(self, text: str) -> list[str]:
        separators = "[,\n]" if type_of(self.shape["items"]) == "string" else r"[,\s]"
        return super()._split(re.sub(separators, "\n", text))

    def _joined(self, entries: list[Any]) -> str:
        return ", ".join(map(str, entries))


class Command(Lines):
    @property
    def advice(self) -> str:
        return "Write them on one line, or one on each line. For a pipe, use sh -c '…'."

    def _split(self, text: str) -> list[str]:
        lines = super()._split(text)
        if len(lines) != 1:
            return lines
        # The spaces in {{ name }} do not end an argument.
        joined = PLACEHOLDER.sub(lambda found: found[0].replace(" ", _HELD_SPACE), lines[0])
        try:
            words = shlex.split(joined)
        except ValueError:
            raise Invalid(self.path, "A quote is not closed.") from None
        if operator := _SHELL_OPERATOR.search(_QUOTED.sub("_", joined)):
            raise Invalid(
                self.path,
                f"No shell reads this line, so {operator[0]} would be part of the arguments."
                " Use sh -c '…', or put it in quotes if you mean that.",
            )
        return [word.replace(_HELD_SPACE, " ") for word in words]

    def _joined(self, entries: list[Any]) -> str:
        """On one line, unless that would be long or need quotes."""
        if len(entries) == 1:
            return shlex.join(entries)
        line = " ".join(entries)
        is_plain = all(shlex.quote(one) == one or PLACEHOLDER.fullmatch(one) for one in entries)
        return line if is_plain and len(line) <= _LONGEST_LINE else super()._joined(entries)


class Matchers(Lines):
    def locate(self, inner_path: str, problem: str) -> tuple[str, str]:
        """A line may hold several, so it is named by what was read."""
        number = inner_path.partition(".")[0]
        if number.isdigit():
            return self.path, f"“{write_matcher(self.read()[int(number)])[:60]}”: {problem}"
        return self.path, problem

    def can_show(self, entries: list[Any]) -> bool:
        return True

    def _entries_in(self, text: str) -> list[Any]:
        return read_matchers(text, self.path)

    def _joined(self, entries: list[Any]) -> str:
        return "\n".join(map(write_matcher, entries))


class Checkboxes(Lines):
    widget = "checkboxes"

    @property
    def advice(self) -> str:
        return f"There are {len(self.options):,} in this list." if self.is_long else ""

    @property
    def is_long(self) -> bool:
        return len(self.options) > _MOST_IN_VIEW

    @property
    def ticked(self) -> list[str]:
        return self._split(self.text)

    @property
    def options(self) -> list[str]:
        return list(dict.fromkeys((*self.choices, *self.ticked)))

    @property
    def boxes(self) -> list[str]:
        """The options as they are shown. A long list starts with those that are ticked."""
        return list(dict.fromkeys((*self.ticked, *self.options))) if self.is_long else self.options

    def can_show(self, entries: list[Any]) -> bool:
        return True

    def _entries_in(self, text: str) -> list[Any]:
        """Always in one order, whichever a browser sends them in."""
        return [one for one in self.options if one in self._split(text)]
