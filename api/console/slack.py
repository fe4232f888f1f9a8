import json

from flask import Blueprint, request

from api.console.context import Answer, call, done, page
from api.v1.slack import describe_app
from app.base.errors import Invalid
from app.chat import slack_members as service

blueprint = Blueprint("slack", __name__)


@blueprint.get("/slack")
def slack_app() -> Answer:
    return _page()


@blueprint.post("/slack")
def link_member() -> Answer:
    member, user = (request.form.get(name, "").strip() for name in ("member", "user"))
    try:
        link = call(service.link_member, member, user)
    except Invalid as error:
        return _page({error.field: error.problem}), 422
    return done(f"{member} now acts as {link['user']}.", "/slack")


@blueprint.post("/slack/members/<name:member>/unlink")
def unlink_member(member: str) -> Answer:
    call(service.unlink_member, member)
    return done(f"Unlinked {member}.", "/slack")


@blueprint.get("/slack/link")
def show_invitation() -> Answer:
    invitation = request.args.get("invitation", "")
    member = call(service.read_invitation, invitation)
    return page("slack_link.html", member=member, invitation=invitation)


@blueprint.post("/slack/link")
def accept_invitation() -> Answer:
    call(service.accept_invitation, request.form.get("invitation", ""))
    return done("Linked. Go back to Slack, and press the button again.", "/slack")


def _page(problems: dict[str, str] | None = None) -> str:
    app = describe_app()
    return page(
        "slack.html",
        manifest=json.dumps(app["manifest"], indent=2),
        is_reachable=app["is_reachable"],
        links=call(service.list_links),
        given=request.form,
        problems=problems or {},
    )
