"""The controls for single values. Each turns a value into the texts of its inputs, and back."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from typing import Any, ClassVar
from zoneinfo import available_timezones

from cryptography.fernet import InvalidToken
from marshmallow import missing

from api.console.form_words import example_for, label_for
from api.console.session_keys import session_cipher
from app.base.durations import UNITS, parse_duration
from app.base.errors import Invalid
from app.base.secrets import PREFIX, REFERENCE_PATTERN
from app.config_files.reading import BadYaml, parse_documents, typed
from app.config_files.shapes import Shape
from app.config_files.writing import to_yaml_value

OFF, EMPTY = "off", "empty"

_USUAL_UNITS = {"max_response_time": "s", "every": "h", "for": "h", "period": "h", "shift": "d"}


@dataclass
class Sheet:
    """What the controls of one form share."""

    # What each input holds, by its dotted path.
    texts: dict[str, str]
    # By field, the existing items that it can name.
    names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # By path, what the published schema cannot say: a title, a default, or another shape.
    shapes: Mapping[str, Shape] = field(default_factory=dict)
    # By path, the name under which a pasted secret has just been stored.
    stored_as: dict[str, str] = field(default_factory=dict)


@dataclass
class Control:
    """An input that is left empty reads as `missing`, and its field keeps its default."""

    sheet: Sheet
    path: str
    shape: Shape
    is_required: bool = False
    choices: Sequence[str] = ()

    widget: ClassVar[str] = "text"

    @property
    def field(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def label(self) -> str:
        return self.shape.get("title") or label_for(self.path)

    @property
    def default(self) -> Any:
        return self.shape.get("default")

    @property
    def text(self) -> str:
        return self.sheet.texts.get(self.path, "")

    @property
    def hint(self) -> str:
        """What an empty input means, or else an example."""
        return str(self.default or example_for(self.path) or example_for(self.field))

    @property
    def advice(self) -> str:
        """How to fill it in."""
        return ""

    @property
    def switches(self) -> dict[str, str]:
        """The label of each box that can be ticked in place of giving a value."""
        can_be_off = "null" in self.shape.get("type", ()) and self.default is not None
        return {OFF: "Off"} if can_be_off else {}

    @property
    def chosen_switch(self) -> str | None:
        ticked = self.part("instead").split()
        return next((one for one in self.switches if one in ticked), None)

    def part(self, name: str) -> str:
        """The text of one of its other inputs."""
        return self.sheet.texts.get(f"{self.path}.{name}", "")

    def read(self) -> Any:
        """Raises Invalid."""
        if self.chosen_switch:
            return None if self.chosen_switch == OFF else []
        return self._read()

    def write(self, value: Any) -> None:
        switch = OFF if value is None else EMPTY if value == [] else None
        if switch in self.switches:
            self.sheet.texts[f"{self.path}.instead"] = str(switch)
        elif value is not None:
            self._write(value)

    def walk(self) -> Iterator["Control"]:
        """Itself, and every control inside it."""
        yield self

    def locate(self, inner_path: str, problem: str) -> tuple[str, str]:
        """The path of the control that shows a problem with a part of its value, and the text."""
        return self.path, problem

    def _read(self) -> Any:
        return typed(self.text.strip(), self.shape) if self.text.strip() else missing

    def _write(self, value: Any) -> None:
        self._set(str(value))

    def _set(self, text: str) -> None:
        # As a browser will send it back.
        self.sheet.texts[self.path] = re.sub("\r\n?", "\n", text)


class Number(Control):
    widget = "number"


class Code(Control):
    widget = "code"


class Verbatim(Control):
    """Text in which space matters, and which may be empty."""

    def _read(self) -> Any:
        return self.text


class Template(Code):
    def _read(self) -> Any:
        return self.text if self.text.strip() else missing


class Yaml(Code):
    """For a value whose schema does not say what it holds."""

    @property
    def advice(self) -> str:
        return "As YAML."

    def _read(self) -> Any:
        try:
            documents = parse_documents(self.text, self.shape)
        except BadYaml as error:
            raise Invalid(self.path, str(error)) from None
        return documents[0].value if documents else missing

    def _write(self, value: Any) -> None:
        self._set(to_yaml_value(value))


class LocalTime(Control):
    widget = "local_time"


class TimeOfDay(Control):
    widget = "time_of_day"


class Cron(Control):
    widget = "cron"


class TimeZone(Control):
    widget = "time_zone"

    @property
    def advice(self) -> str:
        return f"If it is empty, {self.default} is used." if self.default else ""

    @property
    def zones(self) -> list[str]:
        return _zones()

    def _read(self) -> Any:
        return missing if self.text == self.default else super()._read()


class Checkbox(Control):
    widget = "checkbox"

    @property
    def is_ticked(self) -> bool:
        return self.text == "true" if self.text else bool(self.default)

    def _read(self) -> Any:
        return missing if self.is_ticked == self.default else self.is_ticked

    def _write(self, value: Any) -> None:
        self._set("true" if value else "false")


class Select(Control):
    widget = "select"

    @property
    def text(self) -> str:
        return super().text or (self.choices[0] if self.field == "kind" else "")

    @property
    def options(self) -> dict[str, str]:
        """The label of each value. One that is no longer offered stays while it is chosen."""
        unchosen = f"Default ({self.default})" if self.default else "Default"
        if self.is_required or "enum" not in self.shape:
            unchosen = "Choose…" if self.is_required else "None"
        if self.is_required and not self.choices:
            unchosen = "There are none yet"
        options = {} if self.field == "kind" else {"": self.shape.get("unchosen", unchosen)}
        options |= {choice: choice for choice in (*self.choices, self.text) if choice}
        if self._can_be_none:
            options[OFF] = "None"
        return options

    @property
    def switches(self) -> dict[str, str]:
        return {}

    @property
    def _can_be_none(self) -> bool:
        return None in self.shape.get("enum", ()) and self.default is not None

    def write(self, value: Any) -> None:
        self._set(OFF if value is None and self._can_be_none else value or "")

    def _read(self) -> Any:
        return None if self.text == OFF and self._can_be_none else super()._read()


class Duration(Control):
    """An amount and a unit. An amount that has its own units, such as 1h30m, is taken too."""

    widget = "duration"
    units: ClassVar = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}

    @property
    def hint(self) -> str:
        return self._split(self.default)[0] if self.default else ""

    @property
    def unit(self) -> str:
        if self.text and self.part("unit") in self.units:
            return self.part("unit")
        if self.default:
            return self._split(self.default)[1]
        return self.shape.get("unit") or _USUAL_UNITS.get(self.field, "m")

    @property
    def written(self) -> str:
        """Both inputs as one text, which may not be valid."""
        amount = self.text.strip()
        return amount + self.unit if amount.replace(".", "").isdigit() else amount

    def _read(self) -> Any:
        if not self.written:
            return missing
        try:
            parse_duration(self.written)
        except ValueError:
            raise Invalid(self.path, "Write a number, such as 5 or 1.5.") from None
        return self.written

    def _write(self, value: Any) -> None:
        amount, self.sheet.texts[f"{self.path}.unit"] = self._split(value)
        self._set(amount)

    def _split(self, written: str) -> tuple[str, str]:
        duration = parse_duration(written)
        for unit in "dhms" if duration else "m":
            if duration % UNITS[unit] == timedelta():
                return str(duration // UNITS[unit]), unit
        return f"{duration.total_seconds():.3f}".rstrip("0"), "s"


class Secret(Control):
    """Its input `path` holds the secret's name, and `path.paste` takes a new value.

    Until it is saved, a pasted value returns to the page only encrypted, in `path.sealed`.
    """

    widget = "secret"

    @property
    def advice(self) -> str:
        if self.pasted:
            return "What you pasted is kept, and is stored when you save."
        if self.text:
            return f"It is in the secret {self.text}."
        return f"It is stored encrypted, and never shown again. A name, {PREFIX}…, works too."

    @property
    def switches(self) -> dict[str, str]:
        can_go = not self.is_required and (self.text or self.part("sealed"))
        return {OFF: "Remove"} if can_go else {}

    @property
    def pasted(self) -> str | None:
        if self.part("sealed") and not self.chosen_switch:
            with suppress(InvalidToken, ValueError):
                return session_cipher("pasted").decrypt(self.part("sealed")).decode()
        return None

    def take_pasted(self) -> None:
        """What was pasted is either the name of a secret or a value."""
        texts = self.sheet.texts
        given = texts.pop(f"{self.path}.paste", "").strip()
        if self.text and not re.fullmatch(REFERENCE_PATTERN, self.text):
            misplaced = texts.pop(self.path).strip()
            given = given or misplaced
        if re.fullmatch(REFERENCE_PATTERN, given):
            texts[self.path], texts[f"{self.path}.sealed"] = given, ""
        elif given:
            sealed = session_cipher("pasted").encrypt(given.encode(errors="replace"))
            texts[f"{self.path}.sealed"] = sealed.decode()

    def _read(self) -> Any:
        if self.pasted:
            return self.sheet.stored_as.get(self.path, f"{PREFIX}NOT_STORED_YET")
        return super()._read()


@cache
def _zones() -> list[str]:
    return ["UTC", *sorted(zone for zone in available_timezones() if "/" in zone)]
