from typing import Any

from marshmallow import Schema, fields

from api.context import actor, runtime
from api.v1.common import PageQuerySchema, actions_field, optional_time, page_of, resource_blueprint
from app.access import sessions, users
from app.access.roles import ROLES, Permission
from app.access.sessions import SessionView
from app.access.users import UserView
from app.base.fields import Choice, Name, doc
from app.store.paging import Page

blueprint = resource_blueprint("users", "People who sign in to the console.")
sessions_blueprint = resource_blueprint("sessions", "Browsers that are signed in.")


class RoleSchema(Schema):
    role = Choice(ROLES, required=True)


class UserRequestSchema(RoleSchema):
    name = Name(required=True)


class UserSchema(RoleSchema):
    id = fields.Integer()
    name = fields.String()
    signs_in_by = Choice(["link", "password", "oidc"])
    signed_in_at = optional_time()
    created_at = fields.DateTime()
    created_by = fields.String()
    link = fields.String(metadata=doc("Signs them in once, within 24 hours. Shown only once."))
    actions = actions_field()


class SessionSchema(Schema):
    id = fields.Integer()
    user = fields.String()
    method = Choice(["link", "password", "oidc"])
    address = fields.String()
    agent = fields.String()
    created_at = fields.DateTime()
    expires_at = fields.DateTime()


@blueprint.route("")
@blueprint.needs(Permission.MANAGE_ACCESS)
@blueprint.arguments(PageQuerySchema, location="query")
@blueprint.response(200, page_of("User", fields.Nested(UserSchema)))
def list_users(query: dict[str, Any]) -> Page[UserView]:
    """List users."""
    return users.list_users(runtime(), actor(), query["page"])


@blueprint.route("", methods=["POST"])
@blueprint.needs(Permission.MANAGE_ACCESS, 400, 409, 413)
@blueprint.arguments(UserRequestSchema)
@blueprint.response(201, UserSchema)
def create_user(body: dict[str, str]) -> UserView:
    """Add a user, with a link to sign in by."""
    return users.create_user(runtime(), actor(), body["name"], body["role"])


@blueprint.route("/<id:user_id>", methods=["PATCH"])
@blueprint.needs(Permission.MANAGE_ACCESS, 400, 404, 409, 413)
@blueprint.arguments(RoleSchema)
@blueprint.response(200, UserSchema)
def change_role(body: dict[str, str], user_id: int) -> UserView:
    """Change a user's role. It applies to their open sessions too."""
    return users.change_role(runtime(), actor(), user_id, body["role"])


@blueprint.route("/<id:user_id>", methods=["DELETE"])
@blueprint.needs(Permission.MANAGE_ACCESS, 404, 409)
@blueprint.response(204)
def delete_user(user_id: int) -> None:
    """Delete a user, and end their sessions."""
    users.delete_user(runtime(), actor(), user_id)


@blueprint.route("/<id:user_id>/link", methods=["POST"])
@blueprint.needs(Permission.MANAGE_ACCESS, 404, 409)
@blueprint.response(200, UserSchema)
def issue_link(user_id: int) -> UserView:
    """Make a new sign-in link, as for a forgotten password."""
    return users.issue_link(runtime(), actor(), user_id)


@sessions_blueprint.route("")
@sessions_blueprint.needs(Permission.MANAGE_ACCESS)
@sessions_blueprint.arguments(PageQuerySchema, location="query")
@sessions_blueprint.response(200, page_of("Session", fields.Nested(SessionSchema)))
def list_sessions(query: dict[str, Any]) -> Page[SessionView]:
    """List sessions."""
    return sessions.list_sessions(runtime(), actor(), query["page"])


@sessions_blueprint.route("/<id:session_id>", methods=["DELETE"])
@sessions_blueprint.needs(Permission.MANAGE_ACCESS, 404)
@sessions_blueprint.response(204)
def revoke_session(session_id: int) -> None:
    """Sign a browser out."""
    sessions.revoke_session(runtime(), actor(), session_id)
