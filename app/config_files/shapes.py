"""The published JSON Schema, read as a guide to what each field holds."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from app.base.secrets import REFERENCE_PATTERN

SCHEMA_FILE = Path(__file__).with_name("config.schema.json")

Shape = dict[str, Any]


@cache
def file_shape() -> Shape:
    shape: Shape = json.loads(SCHEMA_FILE.read_bytes())
    return shape


def variants_of(shape: Shape) -> list[Shape]:
    """The shapes that it stands for, with references followed and null left out."""
    if "$ref" in shape:
        return variants_of(file_shape()["$defs"][shape["$ref"].rpartition("/")[2]])
    if choices := shape.get("oneOf") or shape.get("anyOf") or shape.get("allOf"):
        return [
            one for choice in choices if choice != {"type": "null"} for one in variants_of(choice)
        ]
    return [shape]


def variant_for(shape: Shape, kind: object = None) -> Shape:
    variants = variants_of(shape)
    if len(variants) == 1:
        return variants[0]
    return next((one for one in variants if kind in kinds_of(one)), {})


def kinds_of(shape: Shape) -> list[str]:
    return list(shape.get("properties", {}).get("kind", {}).get("enum", ()))


def choices_for(field: str, shape: Shape, variants: list[Shape]) -> list[str]:
    """The words that a field takes, if they are few. Each variant brings its own kind."""
    if field == "kind":
        return [kind for variant in variants for kind in kinds_of(variant)]
    return [word or "null" for word in shape.get("enum", ())]


def type_of(shape: Shape) -> str | None:
    named = variants_of(shape)[0].get("type")
    return named[0] if isinstance(named, list) else named


def shape_of_entry(shape: Shape, key: str) -> Shape:
    found = shape.get("properties", {}).get(key) or shape.get("additionalProperties")
    return found if isinstance(found, dict) else {}


def shape_of_items(section: str) -> Shape:
    shape: Shape = file_shape()["properties"][section]["items"]
    return shape


def holds_words(shape: Shape) -> bool:
    return type_of(shape) == "array" and type_of(shape["items"]) == "string"


def holds_secret_name(shape: Shape) -> bool:
    return REFERENCE_PATTERN in shape.get("pattern", "")


def holds_structure(shape: Shape) -> bool:
    return type_of(shape) in ("object", "array") and not holds_words(shape)
