"""Reading a compiled expression's tree."""

from collections.abc import Iterator
from typing import Any

from cel.expr.checked_pb2 import CheckedExpr
from google.protobuf import any_pb2

from app.domain.matching.names import MAP_FIELDS, TEXT_FIELDS

# A cel.expr.Expr, and a cel.expr.CheckedExpr. Their package ships no types.
Node = Any
Tree = Any

AND, OR, EQUALS, IN, INDEX, PLUS = "_&&_", "_||_", "_==_", "@in", "_[_]", "_+_"


class BadExpression(ValueError):
    """Says where the problem is and how to fix it."""

    def __init__(self, line: int, column: int, problem: str) -> None:
        super().__init__(f"line {line}, column {column}: {problem}")

    @classmethod
    def at(cls, node: Node, tree: Tree, text: str, problem: str) -> "BadExpression":
        lines_before = text[: tree.source_info.positions[node.id]].split("\n")
        return cls(len(lines_before), len(lines_before[-1]) + 1, problem)


def tree_of(program: Any) -> Tree:
    return CheckedExpr.FromString(any_pb2.Any.FromString(program.serialize()).value)


def serialized(tree: Tree) -> bytes:
    wrapper = any_pb2.Any()
    wrapper.Pack(tree)
    return wrapper.SerializeToString()


def kind_of(node: Node) -> str:
    return str(node.WhichOneof("expr_kind")).removesuffix("_expr")


def operands(node: Node) -> list[Node]:
    """A call's arguments. A method's receiver comes first."""
    call = node.call_expr
    return [call.target, *call.args] if call.HasField("target") else list(call.args)


def children(node: Node) -> list[Node]:
    match kind_of(node):
        case "call":
            return operands(node)
        case "select":
            return [node.select_expr.operand]
        case "list":
            return list(node.list_expr.elements)
        case "struct":
            return [part for e in node.struct_expr.entries for part in (e.map_key, e.value)]
        case "comprehension":
            return [node.comprehension_expr.iter_range, node.comprehension_expr.loop_step]
        case _:
            return []


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)


def text_literal(node: Node) -> str | None:
    is_text = node.const_expr.WhichOneof("constant_kind") == "string_value"
    return node.const_expr.string_value if is_text else None


def field_read_by(node: Node) -> str | None:
    """`host` for event.host; `labels.team` for event.labels.team or event.labels['team']."""
    if kind_of(node) == "select":
        owner, name = node.select_expr.operand, node.select_expr.field
    elif node.call_expr.function == INDEX:
        owner, name = node.call_expr.args[0], text_literal(node.call_expr.args[1])
    else:
        return None
    if owner.ident_expr.name == "event":
        return str(name) if name in (*TEXT_FIELDS, *MAP_FIELDS) else None
    group = field_read_by(owner)
    return f"{group}.{name}" if group in MAP_FIELDS and name is not None else None
