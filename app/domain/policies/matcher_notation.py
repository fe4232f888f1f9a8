"""Matchers as people type them: `namespace=payments severity=~"critical|warning" disk`.

It is Prometheus's notation. Quotes, commas and braces are optional, and free words may be added.
"""

import re
from collections.abc import Iterable, Mapping

from app.base.errors import Invalid
from app.domain.matching.names import ANY_TEXT, CONTAINS, field_named, short_name

_QUOTES = ('"', "'", "`")
_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`[^`]*+`"""
_NAME = r"[\w.\-/:]++"
_OPERATOR = r"=~|!~|!=|="
_GAP = re.compile(r"[\s,]*")
_MATCHER_START = re.compile(rf"({_QUOTED}|{_NAME})[ \t]*({_OPERATOR})", re.DOTALL)
_QUOTED_TEXT = re.compile(rf"(?:{_QUOTED})(?=[\s,]|\Z)", re.DOTALL)
# The comma in a repeat count, as in x{1,3}, does not end a value.
_BARE_TEXT = re.compile(r"(?:\{\d+,\d*\}|[^\s,])*")
_SPACES = re.compile(r"[ \t]*")
_SELECTOR = re.compile(r"(\w*)\{(.*)\}", re.DOTALL)
_PLAIN = re.compile(r"[\w.\-/:@+]+")

_ESCAPE = re.compile(r"""\\(x[0-7][0-9a-fA-F]|u[0-9a-fA-F]{4}|U000[0-9a-fA-F]{5}|[nrt\\"'])""")
_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}
_ESCAPED = {"\n": r"\n", "\r": r"\r", "\t": r"\t", "\\": "\\\\", '"': r"\""}


def read_matchers(text: str, parameter: str = "match") -> list[dict[str, str]]:
    """Raises `Invalid` for `parameter`, saying what to write instead."""
    matchers = []
    text = text.strip()
    if selector := _SELECTOR.fullmatch(text):
        name, text = selector.groups()
        if name:
            matchers.append({"field": "name", "op": "=", "value": name})
    position = _end_of(_GAP, text, 0)
    while position < len(text):
        try:
            matcher, position = _read_term(text, position)
        except ValueError as error:
            raise Invalid(parameter, str(error)) from None
        matchers.append(matcher)
        position = _end_of(_GAP, text, position)
    return matchers


def read_matcher(text: str) -> dict[str, str]:
    """Exactly one matcher or word. With nothing beside it, a value's spaces need no quotes."""
    text = text.strip()
    start = _MATCHER_START.match(text)
    if start and not (value := text[start.end() :].strip()).startswith(_QUOTES):
        return _matcher(start, value)
    matchers = read_matchers(text, "matchers")
    if len(matchers) != 1:
        raise Invalid("matchers", f"Write {text!r} as FIELD=VALUE. The operators are = != =~ !~.")
    return matchers[0]


def write_matchers(matchers: Iterable[Mapping[str, str]]) -> str:
    return " ".join(map(write_matcher, matchers))


def write_matcher(matcher: Mapping[str, str]) -> str:
    op, value = matcher.get("op", "="), _written(matcher["value"])
    return value if op == CONTAINS else f"{_written_name(matcher['field'])}{op}{value}"


def write_equalities(values: Mapping[str, str]) -> str:
    """What selects the alerts with these values, given by field: `{"labels.team": "db"}`."""
    return write_matchers({"field": field, "value": value} for field, value in values.items())


def _read_term(text: str, position: int) -> tuple[dict[str, str], int]:
    if start := _MATCHER_START.match(text, position):
        after_spaces = _end_of(_SPACES, text, start.end())
        # In `team= host=db-1`, the team is empty.
        if after_spaces > start.end() and _MATCHER_START.match(text, after_spaces):
            return _matcher(start, ""), after_spaces
        if text.startswith("=", after_spaces):
            raise ValueError(f"{start[0]}= is not a matcher. The operators are = != =~ !~.")
        value, end = _read_text(text, after_spaces)
        return _matcher(start, value), end
    if text.startswith(("=", "!=", "!~"), position):
        raise ValueError("Put a name before the operator, as in host=web-01.")
    word, end = _read_text(text, position)
    if not word:
        raise ValueError('There is nothing between the quotes. For a missing label, write team="".')
    return {"field": ANY_TEXT, "op": CONTAINS, "value": word}, end


def _matcher(start: re.Match[str], value: str) -> dict[str, str]:
    name = _unquoted(start[1]) if start[1].startswith(_QUOTES) else start[1]
    return {"field": field_named(name), "op": start[2], "value": value}


def _read_text(text: str, position: int) -> tuple[str, int]:
    if not text.startswith(_QUOTES, position):
        end = _end_of(_BARE_TEXT, text, position)
        return text[position:end], end
    if quoted := _QUOTED_TEXT.match(text, position):
        return _unquoted(quoted[0]), quoted.end()
    raise ValueError(
        f"Close the quote in {text[position : position + 40]}, and put a space or a comma after it."
    )


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position


def _unquoted(quoted: str) -> str:
    """A backslash that begins no escape is kept, so `\\d` and `C:\\Users` mean what they say."""
    return quoted[1:-1] if quoted[0] == "`" else _ESCAPE.sub(_unescaped, quoted[1:-1])


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _LETTERS.get(code, code)


def _written_name(field: str) -> str:
    name = short_name(field)
    return name if re.fullmatch(_NAME, name) else _quoted(name)


def _written(value: str) -> str:
    return value if _PLAIN.fullmatch(value) else _quoted(value)


def _quoted(text: str) -> str:
    return f'"{"".join(map(_escaped, text))}"'


def _escaped(character: str) -> str:
    if character in _ESCAPED:
        return _ESCAPED[character]
    code = ord(character)
    if character.isprintable() or code > 0xFFFFF:
        return character
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
