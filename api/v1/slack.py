from flask import Response, request
from marshmallow import Schema, fields

from api.blueprint import LARGEST_BODY, Blueprint, read_body
from api.context import actor, runtime
from app.access.roles import Permission
from app.base.errors import TooLarge
from app.base.fields import JsonObject, Text, doc
from app.chat import slack_buttons, slack_members
from app.chat.slack_members import LinkView
from app.domain.channels.slack.manifest import ACTIONS_PATH, can_slack_reach, manifest_for

blueprint = Blueprint(
    "slack", __name__, url_prefix="/api/v1/slack", description="The Slack app, and who uses it."
)
actions_blueprint = Blueprint("slack_actions", __name__, description="Where Slack posts.")


class SlackAppSchema(Schema):
    manifest = fields.Dict(metadata=doc("Paste it where Slack creates an app from a manifest."))
    is_reachable = fields.Boolean(
        metadata=doc("Whether TOCSIN_PUBLIC_URL is a public https address, as buttons need.")
    )


class NewSlackLinkSchema(Schema):
    user = Text(256, required=True, metadata=doc("The user whom the member acts as."))


class SlackLinkSchema(NewSlackLinkSchema):
    member = fields.String()
    linked_at = fields.DateTime()
    linked_by = fields.String()


class SlackLinksSchema(Schema):
    items = fields.List(fields.Nested(SlackLinkSchema))


def describe_app() -> JsonObject:
    public_url = runtime().settings.public_url
    return {"manifest": manifest_for(public_url), "is_reachable": can_slack_reach(public_url)}


@blueprint.route("/manifest")
@blueprint.needs(Permission.VIEW)
@blueprint.response(200, SlackAppSchema)
def get_manifest() -> JsonObject:
    """Show the manifest from which Slack creates the app."""
    return describe_app()


@blueprint.route("/members")
@blueprint.needs(Permission.MANAGE_ACCESS)
@blueprint.response(200, SlackLinksSchema)
def list_members() -> dict[str, list[LinkView]]:
    """List the Slack members who are linked to users."""
    return {"items": slack_members.list_links(runtime(), actor())}


@blueprint.route("/members/<name:member>", methods=["PUT"])
@blueprint.needs(Permission.MANAGE_ACCESS, 400, 404, 413)
@blueprint.arguments(NewSlackLinkSchema)
@blueprint.response(200, SlackLinkSchema)
def link_member(body: dict[str, str], member: str) -> LinkView:
    """Let a Slack member press buttons as a user."""
    return slack_members.link_member(runtime(), actor(), member, body["user"])


@blueprint.route("/members/<name:member>", methods=["DELETE"])
@blueprint.needs(Permission.MANAGE_ACCESS, 404)
@blueprint.response(204)
def unlink_member(member: str) -> None:
    """Remove a Slack member's link."""
    slack_members.unlink_member(runtime(), actor(), member)


@actions_blueprint.route(ACTIONS_PATH, methods=["POST"])
@actions_blueprint.may_answer(401, 413, 503)
@actions_blueprint.response(200)
def receive_press() -> Response:
    """Where Slack reports a press of a button, signed with the app's signing secret."""
    body = read_body(request, LARGEST_BODY)
    if len(body) > LARGEST_BODY:
        raise TooLarge("The body is larger than 1 MiB.")
    timestamp = request.headers.get("X-Slack-Request-Timestamp", "")
    signature = request.headers.get("X-Slack-Signature", "")
    response = Response()
    if rest := slack_buttons.receive(
        runtime(), slack_buttons.SignedPost(body, timestamp, signature)
    ):
        response.call_on_close(rest)
    return response
