"""The parts of an event that can be matched, by name: `host`, `labels.team`."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any

import msgspec
import re2
from marshmallow import ValidationError, fields, validate
from xxhash import xxh3_128_hexdigest

from app.base.fields import Text, doc
from app.domain.events.alertmanager_labels import alertmanager_labels
from app.domain.events.model import Event
from app.domain.matching.names import ALERTMANAGER_FIELDS, TEXT_FIELDS, is_field

LONGEST_PATTERN = 1024
# Matching time grows with the compiled size, which counted repeats multiply.
LARGEST_PROGRAM = 4000


def reader_of(field: str) -> Callable[[Event], Any]:
    """Reads the field from an event. A label or annotation that the event lacks is None."""
    group, dot, name = field.partition(".")
    if field in ALERTMANAGER_FIELDS:
        return lambda event: alertmanager_labels(event).get(name)
    read_group = attrgetter(group)
    return (lambda event: read_group(event).get(name)) if dot else read_group


def values_of(names: Iterable[str], event: Event) -> list[str]:
    return [reader_of(name)(event) or "" for name in names]


def digest_of_values(values: list[Any]) -> str:
    return xxh3_128_hexdigest(msgspec.json.encode(values, order="sorted"))


def check_field(field: str) -> None:
    if not is_field(field):
        raise ValidationError(
            f"Use one of {', '.join(TEXT_FIELDS)}. For a label, write labels.{field}."
        )


class FieldNames(fields.List[str]):
    def __init__(self, description: str, **options: Any) -> None:
        super().__init__(
            Text(256, validate=check_field),
            validate=validate.Length(max=50),
            metadata=doc(f"Event fields, or labels.NAME. {description}"),
            **options,
        )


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
