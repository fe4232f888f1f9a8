from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import PageQuerySchema, actions_field, page_of, resource_blueprint
from app.access.roles import Permission
from app.base.fields import Choice, doc
from app.secrets import service
from app.secrets.service import SecretView
from app.store.paging import Page

blueprint = resource_blueprint("secrets", "Stored secrets. No route returns a value.")


class SecretValueSchema(Schema):
    value = fields.String(required=True, load_only=True, metadata=doc("At most 16 KiB."))


class SecretUserSchema(Schema):
    kind = fields.String()
    name = fields.String()


class SecretSchema(Schema):
    name = fields.String()
    created_at = fields.DateTime()
    updated_at = fields.DateTime()
    updated_by = fields.String()
    origin = Choice(
        ["environment", "file", "stored"],
        allow_none=True,
        metadata=doc("Where the API takes the value from. Null if it cannot be decrypted."),
    )
    usable_by_jobs = fields.Boolean(metadata=doc("Its writer had the execute permission."))
    used_by = fields.List(fields.Nested(SecretUserSchema))
    warnings = fields.List(fields.String())
    actions = actions_field()


@blueprint.route("")
@blueprint.needs(Permission.VIEW)
@blueprint.arguments(PageQuerySchema, location="query")
@blueprint.response(200, page_of("Secret", fields.Nested(SecretSchema)))
def list_secrets(query: dict[str, Any]) -> Page[SecretView]:
    """List the stored secrets."""
    return service.list_secrets(runtime(), actor(), query["page"])


@blueprint.route("/<name>")
@blueprint.needs(Permission.VIEW, 404)
@blueprint.response(200, SecretSchema)
def get_secret(name: str) -> SecretView:
    """Show who stored a secret, and what uses it."""
    return service.get_secret(runtime(), actor(), name)


@blueprint.route("/<name>", methods=["PUT"])
@blueprint.needs(Permission.CONFIGURE, 400, 409, 413)
@blueprint.arguments(SecretValueSchema)
@blueprint.response(200, SecretSchema)
def store_secret(body: dict[str, str], name: str) -> SecretView:
    """Store a secret, or replace its value. A job's secret needs the execute permission."""
    return service.store_secret(runtime(), actor(), name, body["value"])


@blueprint.route("/<name>", methods=["DELETE"])
@blueprint.needs(Permission.CONFIGURE, 404)
@blueprint.response(204)
def delete_secret(name: str) -> tuple[None, dict[str, str]]:
    """Delete a stored secret. A job's secret needs the execute permission."""
    warning = service.delete_secret(runtime(), actor(), name)
    return None, {"Tocsin-Warning": warning} if warning else {}
