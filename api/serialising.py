"""How answers are written as JSON."""

from datetime import datetime
from typing import Any

from flask.json.provider import DefaultJSONProvider


class JsonProvider(DefaultJSONProvider):
    sort_keys = False

    @staticmethod
    def default(value: Any) -> Any:
        # Flask's own choice is the date format of HTTP headers.
        if isinstance(value, datetime):
            return value.isoformat()
        return DefaultJSONProvider.default(value)
