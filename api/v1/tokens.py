from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import PageQuerySchema, actions_field, page_of, resource_blueprint
from app.access import tokens
from app.access.roles import ROLES, Permission
from app.access.tokens import TokenView
from app.base.fields import Choice, Name, doc
from app.store.paging import Page

blueprint = resource_blueprint("tokens", "API tokens and their roles.")


class TokenRequestSchema(Schema):
    name = Name(required=True)
    role = Choice(ROLES, required=True)


class TokenSchema(TokenRequestSchema):
    created_at = fields.DateTime()
    created_by = fields.String()
    token = fields.String(metadata=doc("Shown once, when it is created."))
    actions = actions_field()


@blueprint.route("")
@blueprint.needs(Permission.MANAGE_ACCESS)
@blueprint.arguments(PageQuerySchema, location="query")
@blueprint.response(200, page_of("Token", fields.Nested(TokenSchema)))
def list_tokens(query: dict[str, Any]) -> Page[TokenView]:
    """List tokens."""
    return tokens.list_tokens(runtime(), actor(), query["page"])


@blueprint.route("", methods=["POST"])
@blueprint.needs(Permission.MANAGE_ACCESS, 400, 409, 413)
@blueprint.arguments(TokenRequestSchema)
@blueprint.response(201, TokenSchema)
def create_token(body: dict[str, str]) -> TokenView:
    """Create a token."""
    return tokens.create_token(runtime(), actor(), body["name"], body["role"])


@blueprint.route("/<name:name>", methods=["DELETE"])
@blueprint.needs(Permission.MANAGE_ACCESS, 404, 409)
@blueprint.response(204)
def revoke_token(name: str) -> None:
    """Revoke a token."""
    tokens.revoke_token(runtime(), actor(), name)
