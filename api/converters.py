"""The parts of a path."""

from werkzeug.routing import BaseConverter

from app.base.fields import NAME_PATTERN


class NameConverter(BaseConverter):
    regex = NAME_PATTERN


class IdConverter(BaseConverter):
    # At most 18 digits, so that it fits a bigint.
    regex = "[0-9]{1,18}"

    def to_python(self, value: str) -> int:
        return int(value)


CONVERTERS = {"name": NameConverter, "id": IdConverter}
