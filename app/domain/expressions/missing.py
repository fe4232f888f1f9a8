"""Rewrites an expression so that a missing label reads as "", as it does in Prometheus.

Filling the labels in instead would be simpler, but would make has() and `in` give wrong answers.
"""

import itertools
from collections.abc import Iterator

from cel.expr.checked_pb2 import CheckedExpr
from cel.expr.syntax_pb2 import Expr

from app.domain.expressions.syntax import IN, INDEX, Node, Tree, field_read_by, kind_of, walk
from app.domain.matching.names import MAP_FIELDS


def with_missing_as_empty(tree: Tree) -> Tree:
    rewritten = CheckedExpr()
    rewritten.CopyFrom(tree)
    new_ids = itertools.count(max([*tree.type_map, *tree.source_info.positions]) + 1)
    for node in reversed(list(walk(rewritten.expr))):
        if lookup := _lookup_in(node):
            node.CopyFrom(_or_empty(node, *lookup, new_ids))
    return rewritten


def _lookup_in(node: Node) -> tuple[Node, Node] | None:
    """The map and the key, if the node reads one label or annotation."""
    if kind_of(node) == "select" and not node.select_expr.test_only:
        entries = node.select_expr.operand
        key = Expr(const_expr={"string_value": node.select_expr.field})
    elif node.call_expr.function == INDEX:
        entries, key = node.call_expr.args
    else:
        return None
    # The key is copied, so a computed one is left alone: nested copies would multiply.
    is_simple = kind_of(key) in ("const", "ident")
    return (entries, key) if is_simple and field_read_by(entries) in MAP_FIELDS else None


def _or_empty(lookup: Node, entries: Node, key: Node, new_ids: Iterator[int]) -> Node:
    """key in entries ? lookup : ''"""
    is_present = Expr(call_expr={"function": IN, "args": [key, entries]})
    for node in walk(is_present):
        node.id = next(new_ids)
    empty = Expr(id=next(new_ids), const_expr={"string_value": ""})
    branches = [is_present, lookup, empty]
    return Expr(id=next(new_ids), call_expr={"function": "_?_:_", "args": branches})
