"""The nearest valid spelling of a word."""

import difflib
from collections.abc import Iterable


def did_you_mean(word: object, known: Iterable[str]) -> str:
    """A question to add to an error, with a space before it, or nothing."""
    by_lower_case = {name.lower(): name for name in known}
    close = difflib.get_close_matches(str(word)[:100].strip().lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]}?" if close else ""
