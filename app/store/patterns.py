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
_IN_ANY_CASE = "(?i)"
# In RE2, two ASCII letters have a third case.
_THIRD_CASES = {"k": "\N{KELVIN SIGN}", "s": "\N{LATIN SMALL LETTER LONG S}"}

_WILDCARDS = {".": "_", ".*": "%", ".+": "_%"}
_LIKE_TOKEN = re.compile(rf"\.[*+]?|{_PUNCTUATION}|\[\.\]|[^\\\[\](){{}}|*+?^$]")
# LIKE goes back over the value for each of them.
MOST_WILDCARD_RUNS = 3


def listed_values(pattern: str) -> list[str] | None:
    """The values, if the expression is only a list of them, such as `critical|warning`."""
    if not re.fullmatch(r"(?:[\w /:|-]|\\\.)*", pattern):
        return None
    return pattern.replace("\\", "").split("|")


def as_like(pattern: str) -> str | None:
    """A pattern for LIKE, which is quicker, if the expression is only text and wildcards."""
    tokens = _LIKE_TOKEN.findall(pattern)
    if "".join(tokens) != pattern or sum(map(tokens.count, (".*", ".+"))) > MOST_WILDCARD_RUNS:
        return None
    return "".join(_WILDCARDS.get(token) or _like_literal(token) for token in tokens)


def for_postgres(pattern: str) -> str | None:
    """What matches the same whole values as this valid expression, or None if that is in doubt."""
    if len(pattern) > LONGEST_REWRITTEN or sum(map(pattern.count, "*?")) > MOST_OPTIONAL_PARTS:
        return None
    ignores_case, pattern = pattern.startswith(_IN_ANY_CASE), pattern.removeprefix(_IN_ANY_CASE)
    pattern = re.sub(r"\A\^(?![*+?{])|(?<!\\)\$\Z", "", pattern)
    tokens = list(_TOKEN.finditer(pattern))
    repeats = sum(int(token["most"] or token["least"] or 0) for token in tokens)
    if "".join(token[0] for token in tokens) != pattern or repeats > MOST_REPEATS:
        return None
    if ignores_case and not all(map(_is_simple_to_fold, tokens)):
        return None
    return f"^(?:{''.join(map(_in_any_case if ignores_case else _rewritten, tokens))})$"


def _like_literal(token: str) -> str:
    character = "." if token == "[.]" else token[-1]
    return f"\\{character}" if character in "%_\\" else character


def _is_simple_to_fold(token: re.Match[str]) -> bool:
    """It has no letter, or is one ASCII letter."""
    atom = token["atom"] or ""
    others = re.sub(r"\\[ds]", "", atom)
    return atom.isascii() and (len(atom) == 1 or not any(map(str.isalpha, others)))


def _in_any_case(token: re.Match[str]) -> str:
    letter = (token["atom"] or "").lower()
    if not letter.isalpha():
        return _rewritten(token)
    return f"[{letter}{letter.upper()}{_THIRD_CASES.get(letter, '')}]{token[0][1:]}"


def _rewritten(token: re.Match[str]) -> str:
    if token[0] == "(":
        return "(?:"
    around = "{}" if token[0].startswith("[") else "[{}]"
    return re.sub(
        r"\\(.)",
        lambda escape: around.format(_CLASSES[escape[1]]) if escape[1] in _CLASSES else escape[0],
        token[0],
    )
