import click

from tocsin.remote.api import segment
from tocsin.remote.session import Noun, Session, add_list, with_session
from tocsin.remote.terminal import moment, relative, say

tokens = Noun("tokens", help="API tokens and their roles.")
add_list(
    tokens,
    {"name": "name", "role": "role", "created": relative("created_at"), "by": "created_by"},
    {},
)


@tokens.command()
@click.argument("name")
@click.option(
    "--role", required=True, type=click.Choice(["viewer", "responder", "operator", "admin"])
)
@with_session
def add(session: Session, name: str, role: str) -> None:
    """Create a token, and print it."""
    token = session.api.post("/tokens", {"name": name, "role": role})
    say("It is shown only this once.", err=True)
    session.report(token, token["token"])


@tokens.command()
@click.argument("name")
@with_session
def remove(session: Session, name: str) -> None:
    """Revoke a token."""
    session.api.call("DELETE", f"/tokens/{segment(name)}")
    session.report({"name": name}, f"Revoked token {name}.")


audit = Noun("audit", help="What people changed.")
add_list(
    audit,
    {
        "at": lambda entry: moment(entry["at"]),
        **{name: name for name in ("actor", "action", "subject", "details")},
    },
    {"actor": str, "action": str, "subject": str},
)
