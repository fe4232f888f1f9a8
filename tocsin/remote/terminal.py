"""Tables, colour and JSON. No text from a sender reaches a terminal as a control code."""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

import click
from wcwidth import wcswidth

from app.base.clock import label_utc
from app.base.control_characters import CONTROLS
from app.base.durations import roughly
from app.reports.tones import tone

# A JSON object that is sent to the API or comes from it.
Item = dict[str, Any]
# By heading: a field's name, or a function of the item.
Columns = Mapping[str, str | Callable[[Item], Any]]


NARROWEST_COLUMN = 12

_COLOURS = {"bad": "red", "warn": "yellow", "good": "green", "info": "cyan"}


def safe(text: str) -> str:
    """Control codes are shown as their escapes. Tabs and line breaks stay."""
    return CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(text: str = "", *, err: bool = False, nl: bool = True) -> None:
    """Print text that is already safe, and may be coloured."""
    click.echo(text, err=err, nl=nl, color=False if os.environ.get("NO_COLOR") else None)


def warn(text: str) -> None:
    say(f"{click.style('Warning:', fg='yellow')} {safe(text)}", err=True)


def print_json(value: Any, *, indent: int | None = 2) -> None:
    text = json.dumps(value, indent=indent, ensure_ascii=False)
    say(CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def coloured(word: str, width: int = 0) -> str:
    colour = _COLOURS.get(tone(word))
    painted = click.style(word, fg=colour) if colour else word
    return painted + " " * (width - len(word))


def dim(text: str) -> str:
    return click.style(text, dim=True)


def cell(value: Any) -> str:
    """A value on one line."""
    match value:
        case None | "" | [] | {} if not value:
            return "-"
        case bool():
            return "yes" if value else "no"
        case dict():
            return ", ".join(f"{cell(name)}={_nested(item)}" for name, item in value.items())
        case list():
            return ", ".join(map(_nested, value))
    return " ".join(safe(str(value)).split())


def reason(text: str | None) -> str:
    """A reason on one line. Its times are in UTC, unlike those beside it, so they say so."""
    return cell(text and label_utc(text))


def print_table(items: Iterable[Item], columns: Columns, *, with_heading: bool = True) -> None:
    rows = [[cell(_read(item, column)) for column in columns.values()] for item in items]
    heading = [title.upper() for title in columns]
    widths = _fitted([max(map(_width, column)) for column in zip(heading, *rows, strict=True)])
    lines = [_row(row, widths, coloured) for row in rows]
    if with_heading:
        lines.insert(0, _row(heading, widths, lambda text: click.style(text, bold=True)))
    say("\n".join(lines))


def print_fields(item: Item) -> None:
    shown = {
        name: value for name, value in item.items() if name != "actions" and cell(value) != "-"
    }
    width = max(map(len, shown), default=0)
    for name, value in shown.items():
        is_table = isinstance(value, list) and isinstance(value[0], dict)
        lines = [cell(one) for one in value] if is_table else [coloured(cell(value))]
        say(f"{dim(safe(name).ljust(width))}  " + f"\n{' ' * width}  ".join(lines))


def moment(text: str | None) -> str | None:
    """In the local time zone."""
    return text and f"{datetime.fromisoformat(text).astimezone():%Y-%m-%d %H:%M:%S}"


def relative(field: str) -> Callable[[Item], str | None]:
    """A column that shows a time as `5m ago` or `in 2h`."""

    def read(item: Item) -> str | None:
        if not item.get(field):
            return None
        distance = datetime.now(UTC) - datetime.fromisoformat(item[field])
        amount = roughly(abs(distance))
        return f"{amount} ago" if distance > timedelta(seconds=-1) else f"in {amount}"

    return read


def _nested(value: Any) -> str:
    return f"({cell(value)})" if value and isinstance(value, dict | list) else cell(value)


def _read(item: Item, column: str | Callable[[Item], Any]) -> Any:
    return item.get(column) if isinstance(column, str) else column(item)


def _width(text: str) -> int:
    return len(text) if text.isascii() else max(wcswidth(text), 0)


def _fitted(widths: list[int]) -> list[int]:
    """On a terminal the widest columns are cut to fit. In a pipe nothing is cut."""
    if not sys.stdout.isatty():
        return widths
    room = shutil.get_terminal_size().columns - 2 * (len(widths) - 1)
    widest = min(max(widths), room)
    while widest > NARROWEST_COLUMN and sum(min(width, widest) for width in widths) > room:
        widest -= 1
    return [min(width, max(widest, NARROWEST_COLUMN)) for width in widths]


def _row(cells: Sequence[str], widths: list[int], paint: Callable[[str], str]) -> str:
    cut = [_cut(text, width) for text, width in zip(cells, widths, strict=True)]
    padded = (
        paint(text) + " " * (width - _width(text)) for text, width in zip(cut, widths, strict=True)
    )
    return "  ".join(padded).rstrip()


def _cut(text: str, width: int) -> str:
    if _width(text) <= width:
        return text
    text = text[: width - 1]
    while _width(text) >= width:
        text = text[:-1]
    return f"{text}…"
