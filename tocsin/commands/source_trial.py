"""`tocsin sources try`."""

from typing import BinaryIO

import click

from tocsin.commands.named import NamedNoun
from tocsin.remote.session import Session, with_session
from tocsin.remote.terminal import Item, print_fields, print_json, say, warn

_SHOWN = (
    "name status severity host instance fingerprint summary url starts_at ends_at labels"
    " annotations dropped"
)


def add_try(sources: NamedNoun) -> None:
    options = [one for one in sources.fields.options() if one.opts[0] in ("--kind", "--mapping")]

    @sources.command("try", params=list(options))
    @click.argument("name", required=False)
    @click.option("--body", type=click.File("rb"), help="A file of JSON, or - for standard input.")
    @click.option("--event", type=int, help="Use the request that carried this event.")
    @with_session
    def try_source(
        session: Session, name: str | None, body: BinaryIO | None, event: int | None, **given: str
    ) -> None:
        """Show the events that a mapping makes of a body. Nothing is saved or sent.

        By default it uses the mapping of the source NAME, and that source's last request.
        It exits with 1 if anything is refused or dropped.
        """
        asked = {"source": name, "event_id": event, "body": body and _text_of(body)}
        asked = {field: value for field, value in asked.items() if value is not None}
        trial = session.api.post("/sources/preview", {**asked, **sources.fields.spec_of(given)})
        if session.as_json:
            print_json(trial)
        else:
            _print(trial)
        if trial["refused"] or any(one["dropped"] for one in trial["events"]):
            raise SystemExit(1)


def _text_of(file: BinaryIO) -> str:
    try:
        return file.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise click.UsageError("--body: Save the file as UTF-8.") from None


def _print(trial: Item) -> None:
    for event in trial["events"]:
        print_fields({field: event[field] for field in _SHOWN.split()})
        say()
    for reason in trial["refused"]:
        warn(f"Refused: {reason}")
    if trial["ignored"]:
        say(f"No alert: {trial['ignored']}")
    tried = f"the request of event {trial['event_id']}" if trial["event_id"] else "this body"
    shown = f", of which {len(trial['events'])} are shown" * (trial["total"] > len(trial["events"]))
    say(f"Events from {tried}: {trial['total']}{shown}. Nothing was saved or sent.")
