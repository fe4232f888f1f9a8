"""`tocsin alerts note`, `notes` and `history`."""

import sys
from datetime import datetime

import click

from app.base.durations import roughly
from tocsin.remote.session import Session, id_argument, with_session
from tocsin.remote.terminal import Item, cell, dim, moment, print_json, print_table, relative, say


@click.command()
@id_argument
@click.argument("text", nargs=-1, required=True)
@with_session
def note(session: Session, id: int, text: tuple[str, ...]) -> None:
    """Add a note to an alert's timeline. If TEXT is -, read it from standard input."""
    written = sys.stdin.read() if text == ("-",) else " ".join(text)
    added = session.api.post(f"/alerts/{id}/notes", {"text": written})
    session.report(added, f"Added a note to alert {id}.")


@click.command("notes")
@id_argument
@with_session
def list_notes(session: Session, id: int) -> None:
    """List an alert's notes, oldest first."""
    page = session.api.page(f"/alerts/{id}/notes", None)
    if session.as_json:
        print_json(page)
        return
    if not page["items"]:
        say(f"Alert {id} has no notes.", err=True)
    for one in reversed(page["items"]):
        occasion = "" if one["kind"] == "note" else f" ({one['kind']})"
        written = dim(str(moment(one["created_at"])))
        say(f"{written}  {cell(one['author'])}{occasion}: {cell(one['text'])}")


@click.command()
@id_argument
@with_session
def history(session: Session, id: int) -> None:
    """Show how often an alert fired before, and what was noted then."""
    earlier = session.api.get(f"/alerts/{id}/history")
    if session.as_json:
        print_json(earlier)
        return
    print_recurrence(earlier)
    if earlier["episodes"]:
        say()
        print_table(
            earlier["episodes"],
            {
                "id": "id",
                "severity": "severity",
                "started": relative("started_at"),
                "lasted": _lasted,
                "ending": "ending",
                "acknowledged by": "acknowledged_by",
            },
        )


def print_recurrence(earlier: Item) -> None:
    count = earlier["count"]
    if not count:
        say("No earlier alert of this condition is kept.")
        return
    say(
        f"Fired {'once' if count == 1 else f'{count:,} times'} before,"
        f" since {moment(earlier['first_fired_at'])}."
        f" In the 7 days before this one: {earlier['count_in_week_before']:,}."
    )
    for one in earlier["notes"]:
        written = dim(f"{moment(one['created_at'])}  alert {one['alert_id']}")
        say(f"  {written}  {cell(one['author'])}: {cell(one['text'])}")
    if older := earlier["note_count"] - len(earlier["notes"]):
        say(dim(f"  Older notes, not shown: {older:,}."))


def _lasted(episode: Item) -> str:
    start, end = (datetime.fromisoformat(episode[name]) for name in ("started_at", "resolved_at"))
    return roughly(end - start)
