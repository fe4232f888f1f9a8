"""A webhook's own body: JSON whose strings are templates.

The JSON is parsed before any template runs, and encoded afterwards. What an alert says can
therefore only ever be a value in it.
"""

import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import msgspec
from jinja2 import Undefined

from app.base.fields import JsonObject
from app.domain.channels.news import News
from app.domain.channels.notice import Layout, Notice
from app.domain.channels.sandbox import MOST_SECONDS, TemplateFailed, evaluate
from app.domain.channels.template import template_variables
from app.domain.channels.text import one_line, short, without_chat_markup
from app.domain.events.model import FIRING, Event
from app.domain.messages.model import Message

LONGEST_BODY = 16_384
DEEPEST = 20
# In bytes, for the results of all its templates together.
LARGEST_RESULT = 4 * 1024 * 1024

_LEFT_OUT = object()


def parse_body(text: str) -> Any:
    """Raises ValueError, with words for the operator."""
    try:
        body = json.loads(text, parse_constant=_refuse_constant)
        msgspec.json.encode(body)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"This is not JSON: see line {error.lineno}, column {error.colno}. Put each template"
            " inside a string, and use single quotes in it: \"{{ alert.host or 'none' }}\"."
        ) from None
    except UnicodeError:
        raise ValueError("Remove the broken character.") from None
    except RecursionError:
        body = None
    if not isinstance(body, dict | list) or _is_deeper_than(DEEPEST, body):
        raise ValueError(f"Write a JSON object or list, at most {DEEPEST} levels deep.")
    return body


def body_variables(
    messages: Sequence[Message], notice: Notice, news: News, layout: Layout
) -> JsonObject:
    first = messages[0]
    return {
        **template_variables(notice, news, layout),
        "event": news.first.kind.value,
        "severity": notice.severity,
        # A plain notice has its one link as its text.
        "url": next(iter(notice.links.values()), notice.text),
        "links": notice.links,
        "recipient": {"person": first.person or "", "to": first.address or ""},
    }


def as_alert(message: Message, notice: Notice) -> Message:
    """An approval or a hand-over has no alert. This stands in, so that every template works."""
    event = Event(
        source="tocsin",
        kind=message.kind.value,
        name=notice.title,
        status=FIRING,
        severity=notice.severity,
        summary=notice.text,
    )
    return msgspec.structs.replace(message, event=event)


def set_fields(body: Any, values: Mapping[str, str]) -> None:
    """Each is named by its path, such as `auth.token`. Raises ValueError."""
    for path, value in values.items():
        *parents, name = path.split(".")
        place = body
        for parent in parents:
            place = place.setdefault(parent, {}) if isinstance(place, dict) else None
        if not isinstance(place, dict) or name in place:
            raise ValueError(f"The body has no free place for {path}.")
        place[name] = value


@dataclass
class Filling:
    """One run of a body's templates. One that fails does not stop the others."""

    variables: JsonObject
    # Those of an example, on which every template worked when the channel was saved.
    example: Callable[[], JsonObject]
    # If not, a string whose template fails is left out.
    explains_failures: bool
    problems: list[str] = field(default_factory=list)
    _size: int = 0
    _deadline: float = field(default_factory=lambda: time.thread_time() + 2 * MOST_SECONDS)

    def fill(self, part: Any, path: str = "") -> Any:
        if isinstance(part, dict):
            filled = {name: self.fill(one, f"{path}.{name}") for name, one in part.items()}
            return {name: one for name, one in filled.items() if one is not _LEFT_OUT}
        if isinstance(part, list):
            entries = (self.fill(one, f"{path}.{number}") for number, one in enumerate(part))
            return [one for one in entries if one is not _LEFT_OUT]
        if not isinstance(part, str) or "{" not in part:
            return part
        try:
            return self._result_of(part)
        except TemplateFailed as failure:
            self.problems.append(one_line(f"{path[1:]}: {failure}"))
            return self._in_place_of(part)

    def _result_of(self, template: str) -> msgspec.Raw:
        if time.thread_time() > self._deadline:
            raise TemplateFailed("the body's templates ran for too long")
        result = _encoded(template, self.variables)
        if self._size + len(result) > LARGEST_RESULT:
            raise TemplateFailed("the body is too large")
        self._size += len(result)
        return msgspec.Raw(result)

    def _in_place_of(self, template: str) -> object:
        if not self.explains_failures or not self._gives_text(template):
            return _LEFT_OUT
        # Short enough for a title, and safe in any chat.
        title = without_chat_markup(short(self.variables["title"], 100))
        problem = without_chat_markup(short(self.problems[-1], 50))
        return f"{title} {self.variables['url']} (template failed: {problem})"

    def _gives_text(self, template: str) -> bool:
        try:
            return _encoded(template, self.example()).startswith(b'"')
        except TemplateFailed:
            return True


def _encoded(template: str, variables: JsonObject) -> bytes:
    return evaluate(template, variables, lambda value: msgspec.json.encode(value, enc_hook=_plain))


def _plain(value: object) -> object:
    if isinstance(value, Undefined):
        # A missing label gives "". Any other unknown name raises its own error.
        return str(value)
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError("its result is not text, a number, a list or an object")


def _is_deeper_than(levels: int, part: Any) -> bool:
    if not isinstance(part, dict | list):
        return False
    inner = part.values() if isinstance(part, dict) else part
    return levels == 0 or any(_is_deeper_than(levels - 1, one) for one in inner)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}. Write null.")
