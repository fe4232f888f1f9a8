"""The parts of an event that can be matched, by name: `host`, `labels.team`."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import re2

from app.events.model import Event

TEXT_FIELDS = (
    "source",
    "kind",
    "name",
    "status",
    "severity",
    "host",
    "instance",
    "fingerprint",
    "summary",
)
MAP_FIELDS = ("labels", "annotations")

LONGEST_PATTERN = 1024
# Matching time grows with the compiled size, which counted repeats multiply.
LARGEST_PROGRAM = 4000


def is_field(field: str) -> bool:
    group, _, name = field.partition(".")
    return field in TEXT_FIELDS or (group in MAP_FIELDS and name != "")


def reader_of(field: str) -> Callable[[Event], Any]:
    """Reads the field from an event. A label or annotation that the event lacks is None."""
    group, dot, name = field.partition(".")
    read_group = attrgetter(group)
    return (lambda event: read_group(event).get(name)) if dot else read_group


def compile_pattern(pattern: str) -> Any:
    """An RE2 expression, which runs in linear time whatever a sender writes."""
    if len(pattern) > LONGEST_PATTERN:
        raise ValueError(f"the regular expression is longer than {LONGEST_PATTERN} characters")
    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        compiled = re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(f"bad regular expression ({error.args[0].decode()})") from None
    if compiled.programsize > LARGEST_PROGRAM:
        raise ValueError("the regular expression is too costly; use smaller repeat counts")
    return compiled
