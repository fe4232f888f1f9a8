"""Configuring rules."""

import difflib
from collections.abc import Collection, Iterable

from app.access.roles import Actor
from app.config import kinds
from app.config.service import Resource
from app.config.snapshot import Config
from app.errors import Invalid
from app.expressions.syntax import BadExpression
from app.paging import View
from app.rules.model import Rule
from app.rules.warnings import warnings_about
from app.runtime import Runtime, Work
from app.sources.model import RESERVED_NAMES


class Rules(Resource[Rule]):
    kind = kinds.RULE

    def check_alone(self, runtime: Runtime, actor: Actor, item: Rule) -> None:
        if isinstance(item.compiled, BadExpression):
            raise Invalid("when", str(item.compiled))

    def check(self, work: Work, config: Config, item: Rule) -> None:
        _must_exist("sources", item.sources, [*config.sources, *RESERVED_NAMES])
        _must_exist("action.channels", item.action.channels, config.channels)

    def details(self, work: Work, actor: Actor, config: Config, item: Rule) -> View:
        is_broken = isinstance(item.compiled, BadExpression)
        return {
            "error": str(item.compiled) if is_broken else None,
            "warnings": warnings_about(item, config),
        }


def _must_exist(field: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, list(known), n=1)
            remedy = f"Did you mean {close[0]}?" if close else "Create it first."
            raise Invalid(field, f"{name} does not exist. {remedy}")


rules = Rules()
