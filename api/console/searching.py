"""The search form of the alert and event lists, and the links that change a search."""

from collections.abc import Container, Mapping
from dataclasses import asdict, dataclass
from typing import Any
from urllib.parse import urlencode

from flask import g, request
from marshmallow import Schema, ValidationError

from app.base.errors import Invalid, each_error
from app.domain.matching.names import ANY_TEXT, CONTAINS, field_named
from app.domain.policies.matcher_notation import write_equalities, write_matcher, write_matchers
from app.domain.policies.silence import write_scope
from app.domain.search import MatchField, MomentField, Search

# A link may name these alone, as in /alerts?host=db-1.
_SHORTHANDS = ("name", "severity", "source", "host")
# What stays when a search is changed. The place in the list does not.
_KEPT = ("since", "until", "by", "show", "outcome")
_LABELS = {"match": "Search", "by": "Group by", "since": "Since", "until": "Until"}


class _SearchSchema(Schema):
    match = MatchField()
    since = MomentField("")
    until = MomentField("")


@dataclass(frozen=True)
class SearchForm:
    text: str
    search: Search

    def without_each_term(self) -> list[tuple[str, str]]:
        """Each matcher, and the link that removes it."""
        terms = [asdict(matcher) for matcher in self.search.match]
        return [
            (write_matcher(term), search_url(write_matchers(terms[:place] + terms[place + 1 :])))
            for place, term in enumerate(terms)
        ]


def typed_search(given: Mapping[str, str]) -> str:
    terms = [{"field": name, "value": given.get(name, "").strip()} for name in _SHORTHANDS]
    terms.append({"field": ANY_TEXT, "op": CONTAINS, "value": given.get("text", "").strip()})
    shorthands = write_matchers(term for term in terms if term["value"])
    return f"{given.get('match', '')} {shorthands}".strip()


def read_search(given: Mapping[str, str]) -> SearchForm:
    period = {name: value for name in ("since", "until") if (value := given.get(name, "").strip())}
    text = typed_search(given)
    return SearchForm(text, Search(**_SearchSchema().load({"match": text, **period})))


def read_page_search() -> SearchForm:
    """The links of this page will add to it."""
    form = read_search(request.args)
    g.searched = write_scope(form.search.match)
    g.search_page = request.path, {name: request.args.get(name) for name in _KEPT}
    return form


def problem_with_search(error: ValidationError | Invalid) -> str:
    errors = {error.field: error.problem} if isinstance(error, Invalid) else error.messages
    return " ".join(
        f"{_LABELS.get(path[0], path[0].capitalize())}: {problem}"
        for path, problem in each_error(errors)
    )


def narrowed(terms: str) -> str:
    """This page's search, and these matchers."""
    searched: str = g.get("searched", "")
    return searched if f" {terms} " in f" {searched} " else f"{searched} {terms}".strip()


def search_url(match: str, **changes: str) -> str:
    """From a page without a search form, it leads to the alerts."""
    path, kept = g.get("search_page", ("/alerts", {}))
    query = urlencode(
        {name: one for name, one in {"match": match, **kept, **changes}.items() if one}
    )
    return f"{path}?{query}".removesuffix("?")


def term_for(field: str, value: str) -> str:
    return write_equalities({field: value})


def chip_for(field: str, value: str) -> tuple[str, str]:
    """Its text, and the link that adds it to the search. A page repeats most of its chips."""
    chips: dict[tuple[str, str], tuple[str, str]] = g.setdefault("chips", {})
    if (field, value) not in chips:
        term = term_for(field, value)
        chips[field, value] = term, search_url(narrowed(term))
    return chips[field, value]


def telling_labels(alert: Mapping[str, Any], known: Container[str] = ()) -> dict[str, str]:
    """By field, without what `known` has, what the alert's fields say, or who posted it."""
    telling = {}
    for name, value in sorted(alert["labels"].items()):
        field = field_named(name)
        if alert.get(field) != value:
            field = f"labels.{name}"
        if not (name in known or name.startswith("peer_") or field in ("name", "severity")):
            telling[field] = value
    return telling


TEMPLATE_GLOBALS = (chip_for, narrowed, search_url, term_for, telling_labels)
