"""What must be true of an event for an expression to match it, as terms for the index."""

import re2

from app.domain.expressions.syntax import (
    AND,
    EQUALS,
    IN,
    OR,
    Node,
    field_read_by,
    kind_of,
    operands,
    text_literal,
)
from app.domain.matching.index import Clause, Term
from app.domain.matching.names import MAP_FIELDS, is_field

_MOST_ALTERNATIVES = 3
_ANY_TEXT = "(?s)."
_TEXT_TESTS = {"startsWith": "^{}", "endsWith": "{}$", "contains": "{}"}


def clauses_of(node: Node) -> list[Clause]:
    """Each clause holds whenever the node is true. It is always safe to find fewer."""
    function = node.call_expr.function
    if function == AND:
        return [clause for side in operands(node) for clause in clauses_of(side)]
    if function == OR:
        left, right = (clauses_of(side)[:_MOST_ALTERNATIVES] for side in operands(node))
        return [one + other for one in left for other in right]
    clause = _presence(node) or _comparison(node)
    return [clause] if clause else []


def _presence(node: Node) -> Clause:
    """has(event.labels.team), or 'team' in event.labels."""
    field = None
    if kind_of(node) == "select" and node.select_expr.test_only:
        field = field_read_by(node)
    elif node.call_expr.function == IN:
        name, group = text_literal(operands(node)[0]), field_read_by(operands(node)[1])
        field = f"{group}.{name}" if name and group in MAP_FIELDS else None
    return (Term(field, _ANY_TEXT, is_pattern=True),) if field and is_field(field) else ()


def _comparison(node: Node) -> Clause:
    function = node.call_expr.function
    if len(sides := operands(node)) != 2:
        return ()
    if function == EQUALS and text_literal(sides[0]) is not None:
        sides.reverse()
    field = field_read_by(sides[0])
    if field is None or not is_field(field):
        return ()
    if function == IN:
        texts = [text_literal(element) for element in sides[1].list_expr.elements]
        return () if None in texts else tuple(Term(field, str(text)) for text in texts)
    return _text_comparison(field, function, text_literal(sides[1]))


def _text_comparison(field: str, function: str, text: str | None) -> Clause:
    if text is None:
        return ()
    if function == EQUALS:
        return (Term(field, text),)
    if function == "matches":
        return (Term(field, text, is_pattern=True),)
    if function in _TEXT_TESTS:
        return (Term(field, _TEXT_TESTS[function].format(re2.escape(text)), is_pattern=True),)
    return ()
