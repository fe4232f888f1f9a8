"""Rewrites plain RE2 expressions for PostgreSQL, whose dialect is different and can be slow."""

import re

# Longer expressions, and larger repeat counts, can take PostgreSQL a long time to compile.
LONGEST_REWRITTEN = 300
MOST_REPEATS = 64
MOST_OPTIONAL_PARTS = 12

# RE2's classes are ASCII only, and PostgreSQL's depend on the locale.
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r"\t\n\f\r "}
_PUNCTUATION = r"\\[!-/:-@\[-`{-~]"
_MEMBER = rf"[a-z]-[a-z]|[A-Z]-[A-Z]|[0-9]-[0-9]|\\[dws]|{_PUNCTUATION}|[\w./ ]"
_TOKEN = re.compile(
    rf"""
    (?P<atom>[^\\\[\](){{}}|*+?^$] | \\[dws] | {_PUNCTUATION} | \[\^?(?:{_MEMBER})++-?\])
    (?: \{{ (?P<least>0|[1-9][0-9]?) (?:,(?P<most>[1-9][0-9]?)?)? \}} | [*+?] )?
    | \((?:\?:)? | \)[*+?]? | \|
    """,
    re.VERBOSE,
)


def listed_values(pattern: str) -> list[str] | None:
    """The values, if the expression is only a list of them, such as `critical|warning`."""
    if not re.fullmatch(r"(?:[\w /:|-]|\\\.)*", pattern):
        return None
    return pattern.replace("\\", "").split("|")


def for_postgres(pattern: str) -> str | None:
    """What matches the same whole values as this valid expression, or None if that is in doubt."""
    if len(pattern) > LONGEST_REWRITTEN or sum(map(pattern.count, "*?")) > MOST_OPTIONAL_PARTS:
        return None
    pattern = re.sub(r"\A\^(?![*+?{])|(?<!\\)\$\Z", "", pattern)
    tokens = list(_TOKEN.finditer(pattern))
    repeats = sum(int(token["most"] or token["least"] or 0) for token in tokens)
    if "".join(token[0] for token in tokens) != pattern or repeats > MOST_REPEATS:
        return None
    return f"^(?:{''.join(map(_rewritten, tokens))})$"


def _rewritten(token: re.Match[str]) -> str:
    if token[0] == "(":
        return "(?:"
    around = "{}" if token[0].startswith("[") else "[{}]"
    return re.sub(
        r"\\(.)",
        lambda escape: around.format(_CLASSES[escape[1]]) if escape[1] in _CLASSES else escape[0],
        token[0],
    )
