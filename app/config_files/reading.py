"""Reads YAML by what each field is meant to hold, not by what a word looks like.

So `on`, `no`, `06:00` and `1.10` stay the words that someone wrote.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from app.base.errors import FieldPath
from app.config_files.shapes import Shape, holds_structure, shape_of_entry, type_of, variant_for

DEEPEST = 100
# Aliases can multiply a small file.
MOST_VALUES = 1_000_000

_STANDARD_TAG = "tag:yaml.org,2002:"
_BOOLEANS = yaml.constructor.SafeConstructor.bool_values
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?")


class BadYaml(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


@dataclass
class Parsed:
    value: Any = None
    lines: dict[FieldPath, int] = field(default_factory=dict)

    def line_of(self, path: FieldPath) -> int:
        """The line of that field, or of the nearest thing around it that was written."""
        while path and path not in self.lines:
            path = path[:-1]
        return self.lines.get(path, 1)


def parse_documents(content: bytes | str, shape: Shape) -> list[Parsed]:
    try:
        _check_depth(content)
        return [_Reader().read(node, shape) for node in yaml.compose_all(content, yaml.CSafeLoader)]
    except yaml.MarkedYAMLError as error:
        raise _explained(error, content) from None
    except yaml.reader.ReaderError as error:
        before = content[: error.position]
        line = 1 + (before.count(b"\n") if isinstance(before, bytes) else before.count("\n"))
        raise BadYaml(line, f"{error.reason}. Save the file as plain UTF-8 text.") from None


def read_typed(given: str | Sequence[str], shape: Shape) -> Any:
    """One field, as it is typed into an option or a form. A list may come word by word."""
    if not isinstance(given, str):
        if len(given) != 1 or not (given[0] == "null" or given[0].startswith("[")):
            return list(given)
        given = given[0]
    elif not holds_structure(shape):
        return None if given == "null" else typed(given, shape)
    documents = parse_documents(given, shape)
    return documents[0].value if documents else None


def typed(text: str, shape: Shape) -> Any:
    """A word as its field's type. One that does not fit is left for the schema to refuse."""
    match type_of(shape):
        case "boolean":
            return _BOOLEANS.get(text.lower(), text)
        case "integer" | "number" if _INTEGER.fullmatch(text):
            return int(text)
        case "number" if _NUMBER.fullmatch(text):
            return float(text)
    return text


class _Reader:
    def __init__(self) -> None:
        self._parsed = Parsed()

    def read(self, node: Node, shape: Shape) -> Parsed:
        self._parsed.lines[()] = _line(node)
        self._parsed.value = self._value(node, shape, ())
        return self._parsed

    def _value(self, node: Node, shape: Shape, path: FieldPath) -> Any:
        if len(path) > DEEPEST or len(self._parsed.lines) > MOST_VALUES:
            raise BadYaml(
                _line(node), "Its aliases make this too large, or lead back to themselves."
            )
        if not node.tag.startswith(_STANDARD_TAG):
            raise BadYaml(_line(node), f"{node.tag} reads as a YAML tag. Put the value in quotes.")
        if isinstance(node, MappingNode):
            return self._mapping(node, shape, path)
        if isinstance(node, SequenceNode):
            inner = variant_for(shape).get("items", {})
            return [
                self._child(one, one, inner, (*path, str(n))) for n, one in enumerate(node.value)
            ]
        return None if node.tag == f"{_STANDARD_TAG}null" else typed(node.value, shape)

    def _mapping(self, node: MappingNode, shape: Shape, path: FieldPath) -> dict[str, object]:
        entries = {key.value: (key, value) for key, value in _entries(node, depth=len(path))}
        shape = variant_for(shape, entries["kind"][1].value if "kind" in entries else None)
        return {
            name: self._child(key, value, shape_of_entry(shape, name), (*path, name))
            for name, (key, value) in entries.items()
            # A field left blank keeps its default. Only the word null turns a guardrail off.
            if not (path and name in shape.get("properties", ()) and _is_blank(value))
        }

    def _child(self, place: Node, node: Node, shape: Shape, path: FieldPath) -> Any:
        self._parsed.lines[path] = _line(place)
        return self._value(node, shape, path)


def _entries(node: MappingNode, depth: int) -> list[tuple[Node, Node]]:
    """Its entries, after those that `<<` merges in, which they override."""
    own: dict[str, tuple[Node, Node]] = {}
    merged: dict[str, tuple[Node, Node]] = {}
    for key, value in node.value:
        if not isinstance(key, ScalarNode):
            raise BadYaml(_line(key), "This reads as a mapping in a mapping. Put it in quotes.")
        if key.tag == f"{_STANDARD_TAG}merge":
            for source in _merged_by(value, depth):
                merged = {k.value: (k, v) for k, v in _entries(source, depth + 20)} | merged
        elif own.setdefault(key.value, (key, value))[0] is not key:
            first = _line(own[key.value][0])
            raise BadYaml(_line(key), f"{key.value} is already given on line {first}.")
    return list((merged | own).values())


def _merged_by(value: Node, depth: int) -> Iterator[MappingNode]:
    sources = value.value if isinstance(value, SequenceNode) else [value]
    for source in sources:
        if not isinstance(source, MappingNode) or depth > DEEPEST or len(sources) > 10:
            raise BadYaml(_line(value), "<< takes up to 10 mappings, merged at most 5 deep.")
        yield source


def _is_blank(node: Node) -> bool:
    return bool(node.tag == f"{_STANDARD_TAG}null" and node.value == "")


def _check_depth(content: bytes | str) -> None:
    """The composer recurses in C, where too much depth would crash the process."""
    depth = 0
    for event in yaml.parse(content, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > DEEPEST:
            raise BadYaml(_line(event), "This is nested too deeply.")


def _explained(error: yaml.MarkedYAMLError, content: bytes | str) -> BadYaml:
    number = error.problem_mark.line if error.problem_mark else 0
    text = content if isinstance(content, str) else content.decode("utf-8", "replace")
    line = [*text.splitlines()[number : number + 1], ""][0]
    remedy = "Check the indentation, and quote any value that holds ': ' or begins with a quote."
    if line.lstrip(" ").startswith("\t") or "\xa0" in line:
        remedy = "Use plain spaces, not tabs or no-break spaces."
    context = f" {error.context}" if error.context else ""
    return BadYaml(number + 1, f"Not YAML: {error.problem}{context}. {remedy}")


def _line(node: Any) -> int:
    return int(node.start_mark.line) + 1
