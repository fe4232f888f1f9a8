"""The texts that a condition compares a field with."""

from functools import lru_cache

from app.domain.expressions.compiling import compile_condition
from app.domain.expressions.syntax import (
    EQUALS,
    IN,
    BadExpression,
    field_read_by,
    operands,
    text_literal,
    tree_of,
    walk,
)

_COMPARISONS = (EQUALS, "_!=_", IN)


@lru_cache(maxsize=4096)
def texts_compared_with(field: str, condition: str) -> tuple[str, ...]:
    """Anywhere in the condition, by ==, != or `in`. Empty if it does not compile."""
    if field not in condition:
        return ()
    try:
        tree = tree_of(compile_condition(condition))
    except BadExpression:
        return ()
    texts: list[str | None] = []
    for node in walk(tree.expr):
        sides = operands(node) if node.call_expr.function in _COMPARISONS else []
        if field in map(field_read_by, sides):
            texts += [
                text_literal(one) for side in sides for one in (side, *side.list_expr.elements)
            ]
    return tuple(text for text in dict.fromkeys(texts) if text is not None)
