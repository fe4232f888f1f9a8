"""The JSON Schema of a configuration file, made from the API's own schemas.

`python -m api.config_schema` prints it.
"""

import json
from functools import cache
from typing import Any

from apispec import APISpec
from apispec.ext.marshmallow import MarshmallowPlugin
from marshmallow import Schema

from app.backtest.rule_test_schemas import TestCaseSchema
from app.config_files.document import SECTIONS
from app.domain.rules.model import RULE_ACTIONS


@cache
def config_schema() -> dict[str, Any]:
    spec = _empty_spec()

    def described(schemas: list[Any]) -> dict[str, Any]:
        choices = [_register(spec, schema) for schema in schemas]
        items = choices[0] if len(choices) == 1 else {"oneOf": choices}
        return {"type": ["array", "null"], "items": items}

    described(RULE_ACTIONS.schemas)
    sections = {name: described(resource.kind.schemas) for name, resource in SECTIONS.items()}
    document = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Tocsin configuration",
        "type": "object",
        "properties": {**sections, "tests": described([TestCaseSchema])},
        # A place for YAML anchors.
        "patternProperties": {"^x-": {}},
        "additionalProperties": False,
        "$defs": spec.to_dict()["components"]["schemas"],
    }
    text = json.dumps(document).replace("#/components/schemas/", "#/$defs/")
    schema: dict[str, Any] = json.loads(text)
    return schema


def shape_of_schema(schema: type[Schema]) -> dict[str, Any]:
    """For a schema that has no other schema inside it."""
    spec = _empty_spec()
    _register(spec, schema)
    [shape] = spec.to_dict()["components"]["schemas"].values()
    return dict(shape)


def _empty_spec() -> APISpec:
    return APISpec("Tocsin", "1", "3.1.0", plugins=[MarshmallowPlugin()])


def _register(spec: APISpec, schema: type[Schema]) -> dict[str, str]:
    name = schema.__name__.removesuffix("Schema")
    spec.components.schema(name, schema=schema)
    return {"$ref": f"#/components/schemas/{name}"}


if __name__ == "__main__":
    print(json.dumps(config_schema(), separators=(",", ":")))
