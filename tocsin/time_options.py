"""Times as they are typed on the command line."""

from datetime import datetime
from typing import Any

import click


class LocalTime(click.ParamType[str]):
    """In this machine's zone unless it has an offset. The value is RFC 3339 text."""

    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            return datetime.fromisoformat(value).astimezone().isoformat()
        except (ValueError, OverflowError):
            self.fail("Write a time such as '2027-01-04 22:00'.", param, ctx)
