import click

from tocsin.remote.api import segment
from tocsin.remote.session import Noun, Session, add_action, add_list, id_argument, with_session
from tocsin.remote.terminal import moment, relative, say

_role = click.option(
    "--role", required=True, type=click.Choice(["viewer", "responder", "operator", "admin"])
)

tokens = Noun("tokens", help="API tokens and their roles.")
add_list(
    tokens,
    {"name": "name", "role": "role", "created": relative("created_at"), "by": "created_by"},
    {},
)


@tokens.command()
@click.argument("name")
@_role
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


users = Noun("users", help="People who sign in to the console.")
add_list(
    users,
    {
        **{name: name for name in ("id", "name", "role")},
        "signs in by": "signs_in_by",
        "last signed in": relative("signed_in_at"),
    },
    {},
)
add_action(users, "link", "Print a one-time sign-in link for a user.", "{link}")


@users.command("add")
@click.argument("name")
@_role
@with_session
def add_user(session: Session, name: str, role: str) -> None:
    """Add a user, and print their one-time sign-in link."""
    user = session.api.post("/users", {"name": name, "role": role})
    session.report(user, user["link"])


@users.command("edit")
@id_argument
@_role
@with_session
def edit_user(session: Session, id: int, role: str) -> None:
    """Change a user's role."""
    user = session.api.call("PATCH", f"/users/{id}", json={"role": role})
    session.report(user, f"{user['name']} now has the {role} role.")


sessions = Noun("sessions", help="Browsers that are signed in.")
add_list(
    sessions,
    {
        **{name: name for name in ("id", "user", "method", "address")},
        "began": relative("created_at"),
        "browser": "agent",
    },
    {},
)


def _add_remove(noun: Noun, description: str, sentence: str) -> None:
    @noun.command(help=description)
    @id_argument
    @with_session
    def remove(session: Session, id: int) -> None:
        session.api.call("DELETE", f"/{noun.name}/{id}")
        session.report({"id": id}, sentence.format(id=id))


_add_remove(users, "Delete a user, and end their sessions.", "Deleted user {id}.")
_add_remove(sessions, "Sign a browser out.", "Ended session {id}.")

audit = Noun("audit", help="The audit log: who changed what, and when.")
add_list(
    audit,
    {
        "at": lambda entry: moment(entry["at"]),
        **{name: name for name in ("actor", "action", "subject", "details")},
    },
    {"actor": str, "action": str, "subject": str},
)
