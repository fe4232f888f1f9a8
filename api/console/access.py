from flask import Blueprint, request

from api.console.context import Answer, actor, browser, call, done, me, page, query_of
from api.console.paging import page_request
from api.context import runtime
from api.v1.audit import AuditQuerySchema
from api.v1.tokens import TokenRequestSchema
from api.v1.users import RoleSchema, UserRequestSchema
from app.access import audit, sessions, tokens, users
from app.access.passwords import SHORTEST_PASSWORD
from app.access.roles import ROLES, Permission

blueprint = Blueprint("access", __name__)


@blueprint.get("/audit")
def audit_trail() -> Answer:
    query = query_of(AuditQuerySchema(exclude=["limit", "count"]))
    return page(
        "audit.html",
        entries=call(audit.search_entries, **query),
        filters=query["filters"],
        known=call(audit.recent_names),
    )


@blueprint.get("/users")
def list_users() -> Answer:
    return _users_page()


@blueprint.post("/users")
def add_user() -> Answer:
    user = call(users.create_user, **UserRequestSchema().load(_posted("name", "role")))
    return _show_link(user)


@blueprint.post("/users/<id:user_id>/link")
def issue_link(user_id: int) -> Answer:
    return _show_link(call(users.issue_link, user_id))


@blueprint.post("/users/<id:user_id>/role")
def change_role(user_id: int) -> Answer:
    user = call(users.change_role, user_id, **RoleSchema().load(_posted("role")))
    return done(f"{user['name']} now has the {user['role']} role.", "/users")


@blueprint.post("/users/<id:user_id>/delete")
def delete_user(user_id: int) -> Answer:
    call(users.delete_user, user_id)
    return done("Deleted the user, and ended their sessions.", "/users")


@blueprint.post("/users/tokens")
def add_token() -> Answer:
    token = call(tokens.create_token, **TokenRequestSchema().load(_posted("name", "role")))
    return _users_page((f"Token {token['name']}. It is shown only this once.", token["token"]))


@blueprint.post("/users/tokens/<name:name>/revoke")
def revoke_token(name: str) -> Answer:
    call(tokens.revoke_token, name)
    return done(f"Revoked token {name}.", "/users")


@blueprint.post("/sessions/<id:session_id>/revoke")
def revoke_session(session_id: int) -> Answer:
    call(sessions.revoke_session, session_id)
    return done("That browser is signed out.")


@blueprint.get("/account")
def account() -> Answer:
    own = call(sessions.list_sessions, page_request("sessions"), only_own=True)
    return page("account.html", sessions=own, shortest=SHORTEST_PASSWORD)


@blueprint.post("/account/password")
def change_password() -> Answer:
    present, new = request.form.get("present", ""), request.form.get("password", "")
    sessions.change_password(runtime(), me(), present, new, browser())
    return done("Your password is set, and your other sessions have ended.", "/account")


def _show_link(user: dict[str, str]) -> str:
    return _users_page(
        (f"Send {user['name']} this link. It works once, within a day.", user["link"])
    )


def _users_page(secret: tuple[str, str] | None = None) -> str:
    """A new secret is rendered directly in the response, so that no cookie ever holds it."""
    listed = {}
    sought = request.args.get("find", "").strip().replace("\0", "\N{REPLACEMENT CHARACTER}")
    if actor().may(Permission.MANAGE_ACCESS):
        listed = {
            "users": call(users.list_users, page_request("users"), sought),
            "tokens": call(tokens.list_tokens, page_request("tokens")),
            "sessions": call(sessions.list_sessions, page_request("sessions")),
        }
    return page("users.html", listed=listed, secret=secret, roles=list(ROLES), sought=sought)


def _posted(*names: str) -> dict[str, str]:
    actor().require(Permission.MANAGE_ACCESS)
    return {name: request.form.get(name, "").strip() for name in names}
