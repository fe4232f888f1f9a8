"""Runs an operator's Jinja template, bounded in time and size.

Jinja's own sandbox keeps a template away from Python. It does not stop one from running for
hours, and every channel shares the thread that renders.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateError, TemplateSyntaxError, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from app.domain.channels.text import without_chat_markup, without_markdown

MOST_SECONDS = 0.1
LONGEST_VALUE = 65_536
LONGEST_FILTER_ARGUMENT = 100

_FILTERS = (
    "capitalize count d default dictsort first float groupby int items join last length list lower"
    " map max min rejectattr replace reverse round selectattr sort string title trim truncate"
    " unique upper"
)
_METHODS = {"endswith", "get", "items", "keys", "lower", "split", "startswith", "upper", "values"}
# Variables and macros would let a template double a value's size at each step.
_STATEMENTS = (nodes.Output, nodes.If, nodes.For)
_GROWING_OPERATORS = (nodes.Mul, nodes.Pow, nodes.Mod)
_LOOP_GUARD = "(timed)"
_RESULT = "result"

_deadline: ContextVar[float] = ContextVar("deadline")


class TemplateFailed(Exception):
    """Says what is wrong in words that an operator can act on."""


class _Sandbox(ImmutableSandboxedEnvironment):
    def is_safe_callable(self, obj: Any) -> bool:
        is_plain_method = isinstance(getattr(obj, "__self__", None), str | dict)
        return is_plain_method and obj.__name__ in _METHODS


def render(source: str, variables: Mapping[str, Any]) -> str:
    with _running():
        return _text_of(_compiled(source), variables)


def evaluate(source: str, variables: Mapping[str, Any], encode: Callable[[Any], bytes]) -> bytes:
    """Its encoded text, or if it is just one {{ expression }}, that value whatever its type.

    The value may be lazy, so it is encoded here, within the limits.
    """
    with _running():
        if (expression := _compiled_expression(source)) is None:
            return encode(_text_of(_compiled(source), variables))
        return encode(getattr(expression.make_module(dict(variables)), _RESULT))


def _text_of(template: Template, variables: Mapping[str, Any]) -> str:
    text = ""
    for piece in template.generate(variables):
        text += piece
        if len(text) > LONGEST_VALUE:
            break
    return text[:LONGEST_VALUE]


@contextmanager
def _running() -> Iterator[None]:
    _deadline.set(time.thread_time() + MOST_SECONDS)
    try:
        yield
    except TemplateSyntaxError as error:
        raise TemplateFailed(f"line {error.lineno}: {error.message}") from None
    except Exception as error:
        raise TemplateFailed(str(error)[:200] or type(error).__name__) from None


@lru_cache(maxsize=1024)
def _compiled(source: str) -> Template:
    return _template_of(_checked_tree(source))


@lru_cache(maxsize=1024)
def _compiled_expression(source: str) -> Template | None:
    match _checked_tree(source).body:
        case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
            keep = nodes.Assign(nodes.Name(_RESULT, "store"), only, lineno=1)
            return _template_of(nodes.Template([keep], lineno=1))
    return None


def _checked_tree(source: str) -> nodes.Template:
    tree = _ENVIRONMENT.parse(source)
    for statement in tree.find_all(nodes.Stmt):
        if not isinstance(statement, _STATEMENTS) or getattr(statement, "recursive", False):
            raise TemplateSyntaxError("the only tags are if and for", statement.lineno)
    for operator in tree.find_all(_GROWING_OPERATORS):
        raise TemplateSyntaxError("*, ** and % are not available", operator.lineno)
    for loop in list(tree.find_all(nodes.For)):
        loop.iter = nodes.Filter(loop.iter, _LOOP_GUARD, [], [], None, None, lineno=loop.lineno)
    return tree


def _template_of(tree: nodes.Template) -> Template:
    tree.set_environment(_ENVIRONMENT)
    template = _ENVIRONMENT.from_string(tree)
    _deadline.set(time.thread_time() + MOST_SECONDS)
    return template


def _check_time() -> None:
    if time.thread_time() > _deadline.get():
        raise TemplateError(f"it ran for longer than {MOST_SECONDS * 1000:.0f} ms")


def _timed(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        _check_time()
        yield item


def _bounded(name: str, apply: Callable[..., Any]) -> Callable[..., Any]:
    # Jinja hands some filters its own context before the value.
    first_argument = 2 if hasattr(apply, "jinja_pass_arg") else 1

    @wraps(apply)
    def bounded(*args: Any, **kwargs: Any) -> Any:
        _check_time()
        if name not in ("d", "default"):
            for argument in (*args[first_argument:], *kwargs.values()):
                is_huge = isinstance(argument, int) and name == "round" and abs(argument) > 20
                if is_huge or len(str(argument)) > LONGEST_FILTER_ARGUMENT:
                    raise TemplateError(f"an argument of {name} is too large")
        result = apply(*args, **kwargs)
        if isinstance(result, str | list) and len(result) > LONGEST_VALUE:
            raise TemplateError(f"the result of {name} is too long")
        return _timed(result) if isinstance(result, Iterator) else result

    return bounded


def _environment() -> _Sandbox:
    sandbox = _Sandbox(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, optimized=False
    )
    sandbox.globals.clear()
    filters: dict[str, Callable[..., Any]] = {
        **{name: sandbox.filters[name] for name in _FILTERS.split()},
        "escape_markdown": lambda value: without_markdown(str(value)),
        "no_mentions": lambda value: without_chat_markup(str(value)),
    }
    sandbox.filters = {name: _bounded(name, apply) for name, apply in filters.items()}
    sandbox.filters[_LOOP_GUARD] = _timed
    return sandbox


_ENVIRONMENT = _environment()
