"""`{{ name }}` in a runbook's step. It is plain replacement, with no expressions or filters."""

import re
from collections.abc import Callable
from typing import Any

# Go templates, as in `docker --format '{{if .Up}}up{{end}}'`, are left as they are.
PLACEHOLDER = re.compile(r"\{\{ *(?!(?:end|else) *\}\})([A-Za-z_][A-Za-z0-9_.]*) *\}\}")

# Such as `{{ name | upper }}` or `{{ name[:3] }}`.
EXPRESSION = re.compile(r"\{\{ *([A-Za-z_][A-Za-z0-9_]*) *[|\[]")


def names_in(value: Any, form: re.Pattern[str] = PLACEHOLDER) -> list[str]:
    """The parameters that a JSON value names, in its texts and in its keys."""
    if isinstance(value, dict):
        return names_in([*value, *value.values()], form)
    if isinstance(value, list):
        return [name for item in value for name in names_in(item, form)]
    return form.findall(value) if isinstance(value, str) else []


def filled(value: Any, value_of: Callable[[str], str]) -> Any:
    """A JSON value of the same shape. Keys stay, and what was filled in is not read again."""
    if isinstance(value, dict):
        return {key: filled(item, value_of) for key, item in value.items()}
    if isinstance(value, list):
        return [filled(item, value_of) for item in value]
    if isinstance(value, str):
        return PLACEHOLDER.sub(lambda found: value_of(found[1]), value)
    return value
