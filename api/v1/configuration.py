"""The routes that every kind of named configuration has."""

from collections.abc import Mapping
from typing import Any

from flask import request
from marshmallow import Schema, fields

from api.blueprint import Blueprint, Route, json_body
from api.context import actor, runtime
from api.v1.common import PageQuerySchema, UnreadableSchema, actions_field, managed_fields
from app.access.roles import Permission
from app.base.fields import JsonObject
from app.config_files.sections import section_of
from app.resources.service import ItemView, Resource
from app.resources.token_rotation import ResourceWithToken
from app.store.paging import Page


class ConfigurationRoutes:
    """The service validates and dumps with the kind's own schemas. Here they are only described."""

    def __init__(
        self,
        blueprint: Blueprint,
        resource: Resource[Any],
        details: Mapping[str, fields.Field[Any]] | None = None,
    ) -> None:
        self._blueprint = blueprint
        self._resource = resource
        self._specs = resource.kind.schemas
        shown = {**managed_fields(), **(details or {}), "actions": actions_field()}
        views = [_extended(spec, "View", shown) for spec in self._specs]
        self._view = _one_of([*views, UnreadableSchema])
        self._add_collection_routes()
        self._add_item_routes()
        if isinstance(resource, ResourceWithToken):
            self._add_rotation_route(resource)

    def _answers_with_item(self, status: int = 200) -> Any:
        return self._answers(status, self._view)

    def _add_collection_routes(self) -> None:
        blueprint, resource, noun = self._blueprint, self._resource, self._resource.kind.name
        page = {
            "type": "object",
            "properties": {
                "items": {"type": "array", "items": self._view},
                "next_cursor": {"type": ["string", "null"]},
                "total": {"type": "integer"},
            },
        }

        @blueprint.route("")
        @blueprint.doc(summary=f"List {section_of(noun)}.")
        @blueprint.needs(Permission.VIEW)
        @blueprint.arguments(PageQuerySchema, location="query")
        @self._answers(200, page)
        def list_items(query: dict[str, Any]) -> Page[ItemView]:
            return resource.list(runtime(), actor(), query["page"])

        @blueprint.route("", methods=["POST"])
        @blueprint.doc(summary=f"Add a {noun}.", requestBody=_body(_one_of(self._specs)))
        @blueprint.needs(resource.permission, 400, 409, 413, 422)
        @self._answers_with_item(201)
        def create_item() -> tuple[ItemView, int]:
            return resource.create(runtime(), actor(), json_body(request)), 201

    def _add_item_routes(self) -> None:
        blueprint, resource, noun = self._blueprint, self._resource, self._resource.kind.name
        changes = {"anyOf": [_extended(spec, "Changes", {})(partial=True) for spec in self._specs]}

        @blueprint.route("/<name:name>")
        @blueprint.doc(summary=f"Show a {noun}.")
        @blueprint.needs(Permission.VIEW, 404)
        @self._answers_with_item()
        def get_item(name: str) -> ItemView:
            return resource.get(runtime(), actor(), name)

        @blueprint.route("/<name:name>", methods=["PATCH"])
        @blueprint.doc(summary=f"Replace some of a {noun}'s fields.", requestBody=_body(changes))
        @blueprint.needs(resource.permission, 400, 404, 409, 413, 422)
        @self._answers_with_item()
        def update_item(name: str) -> ItemView:
            return resource.update(runtime(), actor(), name, json_body(request))

        @blueprint.route("/<name:name>", methods=["DELETE"])
        @blueprint.doc(summary=f"Delete a {noun}.")
        @blueprint.needs(resource.permission, 404, 409)
        @blueprint.response(204)
        def delete_item(name: str) -> tuple[None, dict[str, str]]:
            warning = resource.delete(runtime(), actor(), name)
            return None, {"Tocsin-Warning": warning} if warning else {}

    def _add_rotation_route(self, resource: ResourceWithToken[Any]) -> None:
        summary = (
            f"Replace a {resource.kind.name}'s credentials. The old ones stop working at once."
        )

        @self._blueprint.route("/<name:name>/rotate", methods=["POST"])
        @self._blueprint.doc(summary=summary)
        @self._blueprint.needs(Permission.CONFIGURE, 404)
        @self._answers_with_item()
        def rotate_item(name: str) -> ItemView:
            return resource.rotate(runtime(), actor(), name)

    def _answers(self, status: int, schema: dict[str, Any]) -> Route:
        answer = {"description": "Done.", **_body(schema)}
        decorator: Route = self._blueprint.doc(responses={status: answer})
        return decorator


def _extended(spec: type[Schema], suffix: str, more: Mapping[str, Any]) -> type[Schema]:
    return type(f"{spec.__name__.removesuffix('Schema')}{suffix}Schema", (spec,), dict(more))


def _one_of(schemas: list[Any]) -> JsonObject:
    return {"oneOf": schemas}


def _body(schema: dict[str, Any]) -> JsonObject:
    return {"content": {"application/json": {"schema": schema}}}
