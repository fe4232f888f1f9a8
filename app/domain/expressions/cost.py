"""Refuses shapes that could run for long. A running expression cannot be interrupted."""

from collections.abc import Iterator

from app.domain.expressions.syntax import (
    PLUS,
    BadExpression,
    Node,
    Tree,
    kind_of,
    operands,
    text_literal,
    walk,
)
from app.domain.matching.fields import compile_pattern

MOST_LOOPS = 6
LONGEST_CHAIN = 2
LARGEST_LOOP_BODY = 100
MOST_ADDITIONS = 12
# In RE2 instructions. CEL compiles a pattern again at each use, so one in a loop counts more.
REGEX_BUDGET = 8000
REGEX_WEIGHT_IN_LOOP = 20

Problem = tuple[Node, str]


def check_cost(tree: Tree, text: str) -> None:
    nodes = list(walk(tree.expr))
    loops = [node for node in nodes if kind_of(node) == "comprehension"]
    for problems in (
        _loop_problems(loops),
        _addition_problems(nodes),
        _regex_problems(nodes, loops),
    ):
        for node, problem in problems:
            raise BadExpression.at(node, tree, text, problem)


def can_be_slow(tree: Tree) -> bool:
    return any(kind_of(node) == "comprehension" or _is_regex(node) for node in walk(tree.expr))


def _loop_problems(loops: list[Node]) -> Iterator[Problem]:
    if len(loops) > MOST_LOOPS:
        yield loops[0], f"more than {MOST_LOOPS} loops are too costly. Split this into several."
    for loop in loops:
        body = list(walk(loop.comprehension_expr.loop_step))
        if any(kind_of(node) == "comprehension" for node in body):
            yield loop, "a loop nested in a loop is too costly. Name the labels, or use `in`."
        if len(body) > LARGEST_LOOP_BODY:
            yield loop, "this loop's body is too costly. Move what you can outside the loop."
        before = walk(loop.comprehension_expr.iter_range)
        if sum(kind_of(node) == "comprehension" for node in before) >= LONGEST_CHAIN:
            yield (
                loop,
                f"a chain of more than {LONGEST_CHAIN} loops is too costly. Use one exists().",
            )


def _addition_problems(nodes: list[Node]) -> Iterator[Problem]:
    additions = [node for node in nodes if node.call_expr.function == PLUS]
    if len(additions) > MOST_ADDITIONS:
        yield additions[0], "joining this many values is too costly. Compare them one by one."


def _regex_problems(nodes: list[Node], loops: list[Node]) -> Iterator[Problem]:
    in_loops = {node.id for loop in loops for node in walk(loop.comprehension_expr.loop_step)}
    spent = 0
    for call in filter(_is_regex, nodes):
        argument = operands(call)[1]
        pattern = text_literal(argument)
        if pattern is None:
            yield argument, "the pattern must be a literal, or a sender could choose a costly one."
            return
        try:
            size = compile_pattern(pattern).programsize
        except ValueError as error:
            yield argument, f"{error}. Write it in RE2 syntax."
            return
        spent += size * (REGEX_WEIGHT_IN_LOOP if call.id in in_loops else 1)
        if spent > REGEX_BUDGET:
            yield argument, "the regular expressions are too costly together. Use simpler ones."


def _is_regex(node: Node) -> bool:
    return bool(node.call_expr.function == "matches")
