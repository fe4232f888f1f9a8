"""`tocsin slack`."""

import click

from tocsin.remote.api import segment
from tocsin.remote.session import Noun, Session, with_session
from tocsin.remote.terminal import print_json, print_table, relative, say

slack = Noun("slack", help="The Slack app, and the users whom Slack's members act as.")


@slack.command()
@with_session
def manifest(session: Session) -> None:
    """Print the manifest to paste at api.slack.com/apps."""
    app = session.api.get("/slack/manifest")
    print_json(app["manifest"])
    if not app["is_reachable"]:
        say("Buttons will be links: TOCSIN_PUBLIC_URL is not a public https address.", err=True)


@slack.command()
@with_session
def members(session: Session) -> None:
    """List the members who are linked to users."""
    links = session.api.get("/slack/members")["items"]
    if session.as_json:
        print_json(links)
    elif links:
        when = relative("linked_at")
        print_table(links, {"member": "member", "user": "user", "linked": when, "by": "linked_by"})
    else:
        say("No member is linked.")


@slack.command()
@click.argument("member")
@click.argument("user")
@with_session
def link(session: Session, member: str, user: str) -> None:
    """Let MEMBER, such as U012AB3CD, press buttons as USER."""
    linked = session.api.call("PUT", f"/slack/members/{segment(member)}", json={"user": user})
    session.report(linked, f"{member} now acts as {linked['user']}.")


@slack.command()
@click.argument("member")
@with_session
def unlink(session: Session, member: str) -> None:
    """Remove a member's link."""
    session.api.call("DELETE", f"/slack/members/{segment(member)}")
    session.report({"member": member}, f"Unlinked {member}.")
