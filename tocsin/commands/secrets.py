import sys

import click

from tocsin.remote.api import Failed, segment
from tocsin.remote.session import Noun, Session, add_list, add_show, with_session
from tocsin.remote.terminal import Item, relative

# Far above the server's limit, whose error then says what that is.
_MOST_BYTES_READ = 64 * 1024

_name_argument = click.argument("name")


def _users(secret: Item) -> str:
    return ", ".join(f"{one['kind']} {one['name']}" for one in secret["used_by"])


secrets = Noun("secrets", help="Stored secrets. A value cannot be read back.")
add_list(
    secrets,
    {
        "name": "name",
        "value from": "origin",
        "stored": relative("updated_at"),
        "by": "updated_by",
        "used by": _users,
    },
    {},
)
add_show(secrets, _name_argument)


@secrets.command("set", context_settings={"allow_extra_args": True})
@_name_argument
@with_session
def set_secret(session: Session, name: str) -> None:
    """Store a secret, or replace it. The value comes from a prompt or from standard input."""
    # The usual error would print the extra argument, which is probably the value.
    if click.get_current_context().args or "=" in name:
        raise click.UsageError("Give only the name. Type the value at the prompt, or pipe it in.")
    answer = session.api.call("PUT", f"/secrets/{segment(name)}", json={"value": _read_value()})
    session.report(answer, f"Stored {name}.")


@secrets.command()
@_name_argument
@with_session
def remove(session: Session, name: str) -> None:
    """Delete a stored secret."""
    session.api.call("DELETE", f"/secrets/{segment(name)}")
    session.report({"name": name}, f"Deleted {name}.")


def _read_value() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Value", hide_input=True, err=True))
    try:
        text = sys.stdin.buffer.read(_MOST_BYTES_READ).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failed("A secret must be UTF-8 text. Encode it first, as with base64.") from None
    # As in a secret's file, the last line break is not part of the value.
    return text.rstrip("\r\n")
