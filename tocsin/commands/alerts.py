from typing import Any

import click

from app.reports.story import destination_of
from tocsin.commands import notes
from tocsin.commands.searching import search_options, title_of
from tocsin.remote.session import (
    Id,
    Noun,
    Session,
    filter_option,
    id_argument,
    limit_option,
    with_session,
)
from tocsin.remote.terminal import (
    Columns,
    Item,
    cell,
    coloured,
    dim,
    moment,
    reason,
    relative,
    safe,
    say,
)

alerts = Noun("alerts", help="List, acknowledge and close alerts.")

_ids = click.argument("ids", nargs=-1, required=True, type=Id())
_note = click.option("--note", default="", help="A note to store with the alert.")


def state_of(alert: Item) -> str:
    quietened = {
        "acknowledged": alert["acknowledged"],
        "silenced": alert["silenced"],
        "inhibited": alert["inhibited_by"],
        "flapping": alert["flapping"],
    }
    return next((word for word, holds in quietened.items() if holds), alert["state"])


def summary_of(alert: Item) -> str:
    """A resolved alert's own summary is no longer true."""
    if alert["state"] == "firing":
        return str(alert["summary"])
    return str(alert["recovery"] or (alert["summary"] and f"Was: {alert['summary']}"))


_COLUMNS: Columns = {
    "id": "id",
    "severity": "severity",
    "state": state_of,
    "name": "name",
    "subject": "subject",
    "source": "source",
    "started": relative("started_at"),
    "summary": summary_of,
}
_GROUP_COLUMNS: Columns = {
    "severity": "severity",
    "group": "match",
    "count": "count",
    "acknowledged": "acknowledged",
    "silenced": "silenced",
    "started": relative("started_at"),
    "subjects": lambda group: ", ".join(group["subjects"]),
}

_state = filter_option("state", "firing resolved")


@alerts.command("list")
@search_options
@_state
@filter_option("severity", "critical warning info")
@filter_option("name", str)
@filter_option("host", str)
@filter_option("source", str)
@limit_option
@with_session
def list_alerts(session: Session, limit: int, **query: Any) -> None:
    """List alerts, newest first. MATCHERS are such as namespace=shop, or free words."""
    session.show_list("/alerts", _COLUMNS, limit, **query)


@alerts.command()
@search_options
@click.option("--by", default="name", show_default=True, help="Such as name,namespace.")
@_state
@limit_option
@with_session
def groups(session: Session, limit: int, **query: Any) -> None:
    """Count the firing alerts in groups, worst first."""
    session.show_list("/alerts/groups", _GROUP_COLUMNS, limit, **query)


@alerts.command()
@id_argument
@with_session
def show(session: Session, id: int) -> None:
    """Show one, with who was notified and the evidence that runbooks attached."""
    alert = session.api.get(f"/alerts/{id}")
    if session.as_json:
        session.show(alert)
        return
    hold = alert["hold"] and _in_words(alert["hold"])
    session.show({**alert, "hold": hold, "notifications": None, "evidence": None})
    print_notifications(alert)
    for one in alert["evidence"]:
        say()
        say(dim(f"Output of step {one['step']} (runbook {one['runbook']}, job {one['job_id']})"))
        for line in one["text"].splitlines():
            say(f"  {safe(line)}")


def print_notifications(alert: Item) -> None:
    if alert["notifications"]:
        say("\nWho was notified:")
    for one in alert["notifications"]:
        detail = f": {reason(one['detail'])}" if one["detail"] else ""
        say(f"  {coloured(one['status'], 11)}{cell(destination_of(one))}{detail}")


def _in_words(hold: Item) -> str:
    state = hold["ending"] or f"the pages wait until {moment(hold['until'])}"
    tried = f". Tried: {', '.join(hold['tried'])}" if hold["tried"] else ""
    return f"{hold['waits_for']}: {state}{tried}"


alerts.add_command(notes.note)
alerts.add_command(notes.list_notes)
alerts.add_command(notes.history)


@alerts.command()
@click.argument("ids", nargs=-1, type=Id())
@click.option("--match", help="Every firing alert that matches, such as 'namespace=shop disk'.")
@_note
@with_session
def acknowledge(session: Session, ids: tuple[int, ...], match: str | None, note: str) -> None:
    """Acknowledge alerts, which stops their reminders and escalation."""
    if bool(ids) == (match is not None):
        raise click.UsageError("Give the ids of alerts, or else --match.")
    if match is not None:
        answer = session.api.post("/alerts/acknowledge", {"match": match, "note": note})
        count = answer["acknowledged"]
        session.report(answer, f"Acknowledged {count} alert{'' if count == 1 else 's'}.")
    for id in ids:
        alert = session.api.post(f"/alerts/{id}/acknowledge", {"note": note})
        session.report(alert, f"Acknowledged alert {id}, {title_of(alert)}.")


@alerts.command()
@_ids
@_note
@with_session
def unacknowledge(session: Session, ids: tuple[int, ...], note: str) -> None:
    """Take back acknowledgements, so that reminders and escalation start again."""
    for id in ids:
        alert = session.api.post(f"/alerts/{id}/unacknowledge", {"note": note})
        session.report(alert, f"Alert {id}, {alert['name']}, is no longer acknowledged.")


@alerts.command()
@_ids
@_note
@with_session
def close(session: Session, ids: tuple[int, ...], note: str) -> None:
    """Resolve alerts by hand."""
    for id in ids:
        alert = session.api.post(f"/alerts/{id}/close", {"note": note})
        session.report(alert, f"Closed alert {id}, {title_of(alert)}.")
