"""The only pages that need no session."""

from flask import Blueprint, g, redirect, request, session
from werkzeug import Response

from api.console import oidc
from api.console.context import Answer, browser, fragment, local_path
from api.context import runtime
from api.errors import status_of
from app.access import sessions
from app.base.errors import Throttled, Unauthenticated

blueprint = Blueprint("signing_in", __name__)


@blueprint.get("/sign-in")
def form() -> Answer:
    return redirect(_wanted(), 303) if g.me else _form()


@blueprint.post("/sign-in")
def by_password() -> Answer:
    name, password = request.form.get("name", ""), request.form.get("password", "")
    try:
        token = sessions.sign_in_by_password(runtime(), name, password, browser())
    except (Unauthenticated, Throttled) as refusal:
        return _form(name, str(refusal)), status_of(refusal)
    return _begin(token, _wanted())


@blueprint.get("/sign-in/link/<token>")
def link(token: str) -> Answer:
    """Chat previews and mail scanners fetch links, so this only shows a button."""
    holder = sessions.holder_of_link(runtime(), token)
    # Someone who has a password and needs a link has forgotten the password.
    wanted = "/account" if holder.has_password else "/"
    return fragment("sign_in_link.html", holder=holder, wanted=wanted)


@blueprint.post("/sign-in/link/<token>")
def by_link(token: str) -> Answer:
    # The guard has compared the form's token with the one in this browser's cookie.
    return _begin(sessions.sign_in_by_link(runtime(), token, browser(), session["csrf"]), _wanted())


@blueprint.get("/sign-in/oidc")
def to_provider() -> Answer:
    session["next"] = _wanted()[:500]
    return oidc.send_to_provider()


@blueprint.get(oidc.CALLBACK_PATH)
def by_provider() -> Answer:
    token = sessions.sign_in_by_provider(runtime(), oidc.identity_from_provider(), browser())
    return _begin(token, session.get("next", "/"))


@blueprint.post("/sign-out")
def sign_out() -> Answer:
    if g.me:
        sessions.revoke_session(runtime(), g.me.actor, g.me.session_id)
    session.clear()
    return redirect("/sign-in", 303)


def _form(name: str = "", problem: str | None = None) -> str:
    variables = {"name": name, "problem": problem, "wanted": _wanted()}
    return fragment("sign_in.html", has_provider=oidc.has_provider(), **variables)


def _wanted() -> str:
    return local_path(request.args.get("next", "/"))


def _begin(token: str, to: str) -> Response:
    # Start from an empty session, to prevent session fixation.
    session.clear()
    session["token"], session.permanent = token, True
    return redirect(to, 303)
