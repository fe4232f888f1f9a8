from dataclasses import asdict
from datetime import datetime

import click

from app.domain.policies.matcher_notation import write_matchers
from tocsin.commands.searching import matchers_in
from tocsin.remote.api import Failed
from tocsin.remote.session import Noun, Session, add_list, id_argument, with_session
from tocsin.remote.terminal import Item, moment, relative

silences = Noun("silences", help="Mute alerts, and the jobs they start, for a time.")


def scope_of(silence: Item) -> str:
    return write_matchers(silence["matchers"]) or "everything"


add_list(
    silences,
    {
        "id": "id",
        "state": lambda silence: "cancelled" if silence["cancelled"] else silence["state"],
        "covers": scope_of,
        "starts": relative("starts_at"),
        "ends": relative("expires_at"),
        "silenced": "swallowed",
        "by": lambda one: " for ".join(filter(None, (one["created_by"], one["on_behalf_of"]))),
        "comment": "comment",
    },
    {"state": "scheduled active expired"},
)


@silences.command()
@id_argument
@with_session
def show(session: Session, id: int) -> None:
    """Show one."""
    silence = session.api.get(f"/silences/{id}")
    if not session.as_json:
        silence["matchers"] = silence.pop("match") or "everything"
    session.show(silence)


@silences.command()
@click.argument("matchers", nargs=-1)
@click.option("--for", "duration", required=True, help="How long, such as 90m.")
@click.option("--starts-at", help="Such as '2027-01-04 22:00', in the local time zone.")
@click.option("--comment", "-m", default="", help="Why.")
@click.option("--global", "is_global", is_flag=True, help="Silence everything.")
@click.option("--yes-really", is_flag=True, help="Needed to silence everything.")
@with_session
def add(
    session: Session,
    matchers: tuple[str, ...],
    duration: str,
    starts_at: str | None,
    comment: str,
    is_global: bool,
    yes_really: bool,
) -> None:
    """Silence alerts that match MATCHERS, such as host=web-01 or 'team=~"db.*"'."""
    if is_global == bool(matchers):
        raise click.UsageError("Give matchers, such as host=web-01, or else --global.")
    if is_global and not yes_really:
        raise click.UsageError("This would silence every alert. Add --yes-really to do so.")
    request = {
        "match": write_matchers(matchers_in(matchers)),
        "for": duration,
        "starts_at": starts_at and _with_offset(starts_at),
        "comment": comment,
        "global": is_global,
        "confirm": yes_really,
    }
    try:
        silence = session.api.post("/silences", request)
    except Failed as failure:
        if "confirm" in (failure.errors or ()):
            raise click.UsageError(
                "No matcher requires a value, so these could silence every alert. Check their"
                " spelling, or add --yes-really."
            ) from None
        raise
    period = f"from {moment(silence['starts_at'])} until {moment(silence['expires_at'])}"
    covers = f"Silence {silence['id']} covers {scope_of(silence)} {period}."
    session.report(silence, f"{covers} {_how_many_match(session, silence)}")


@silences.command()
@id_argument
@with_session
def end(session: Session, id: int) -> None:
    """End a silence now. Alerts that still fire then notify."""
    silence = session.api.call("DELETE", f"/silences/{id}")
    session.report(silence, f"{'Cancelled' if silence['cancelled'] else 'Ended'} silence {id}.")


@silences.command("import")
@click.argument("url")
@with_session
def import_silences(session: Session, url: str) -> None:
    """Copy the open silences of the Alertmanager at URL. Run it again to update the copies."""
    from tocsin.importing.silences import copy_silences, read_silences

    copied = copy_silences(session.api, read_silences(url))
    counts = f"{len(copied.created)} copied, {len(copied.unchanged)} unchanged"
    session.report(asdict(copied), f"Silences: {counts}, {len(copied.ended)} ended.")
    if copied.refused:
        lines = (f"Not copied: {id}: {why}" for id, why in copied.refused.items())
        raise Failed("\n".join(lines))


def _how_many_match(session: Session, silence: Item) -> str:
    wanted = {"state": "firing", "match": silence["match"] or None, "limit": 1, "count": True}
    count = session.api.get("/alerts", **wanted)["total"]
    if not count:
        return "It matches no firing alert now."
    return f"It matches {count:,} firing alert{'s' if count > 1 else ''}."


def _with_offset(text: str) -> str:
    try:
        return datetime.fromisoformat(text).astimezone().isoformat()
    except (ValueError, OverflowError):
        raise click.UsageError("Write --starts-at as '2027-01-04 22:00'.") from None
