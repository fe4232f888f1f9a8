"""A report as text that a person or a spreadsheet reads. It works on the API's JSON too."""

import csv
import io
import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from app.base.control_characters import CONTROLS
from app.base.durations import format_duration
from app.domain.matching.names import short_name

MOST_ROWS = 10_000

# A spreadsheet runs a cell that starts with = + - or @, in ASCII or full width, as a formula.
# One that expects another separator also starts a cell after a semicolon, a tab or a line break.
_FORMULA_START = re.compile(r"(?:^|(?<=[;\t\n]))(?=\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def figure_text(value: float | None, unit: str) -> str:
    if value is None:
        return "-"
    if unit == "count":
        return f"{value:,}"
    # Two units are enough to compare times.
    smallest = 1 if value < 3600 else 60 if value < 2 * 86400 else 3600
    return format_duration(timedelta(seconds=round(value / smallest) * smallest))


def as_csv(report: Mapping[str, Any]) -> str:
    """Times are in seconds. The byte order mark tells Excel that the text is UTF-8."""
    names = [column["name"] for column in report["columns"]]
    # A label must not take the heading of a figure.
    fields = [field if short_name(field) in names else short_name(field) for field in report["by"]]
    output = io.StringIO()
    writer = csv.writer(output, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow([*map(_as_text, fields), *names])
    for row in report["items"]:
        labels = [_as_text(row["labels"].get(field, "")) for field in report["by"]]
        writer.writerow([*labels, *(row["figures"][name] for name in names)])
    return f"\ufeff{output.getvalue()}"


def _as_text(text: str) -> str:
    """Safe in a spreadsheet, and in a terminal too."""
    text = CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    return _FORMULA_START.sub("'", text)
