import click

from tocsin.remote.session import Id, Noun, Session, add_list, add_show, with_session
from tocsin.remote.terminal import Item, relative

alerts = Noun("alerts", help="List, acknowledge and close alerts.")

_ids = click.argument("ids", nargs=-1, required=True, type=Id())
_note = click.option("--note", default="", help="A note to store with the alert.")


def state_of(alert: Item) -> str:
    quietened = {
        "acknowledged": alert["acknowledged"],
        "silenced": alert["silenced"],
        "inhibited": alert["inhibited_by"],
    }
    return next((word for word, holds in quietened.items() if holds), alert["state"])


add_list(
    alerts,
    {
        "id": "id",
        "severity": "severity",
        "state": state_of,
        "name": "name",
        "host": "host",
        "source": "source",
        "started": relative("started_at"),
        "summary": "summary",
    },
    {
        "state": "firing resolved",
        "severity": "critical warning info",
        "name": str,
        "host": str,
        "source": str,
    },
)
add_show(alerts)


@alerts.command()
@_ids
@_note
@with_session
def acknowledge(session: Session, ids: tuple[int, ...], note: str) -> None:
    """Acknowledge alerts, which stops their reminders and escalation."""
    for id in ids:
        alert = session.api.post(f"/alerts/{id}/acknowledge", {"note": note})
        session.report(alert, f"Acknowledged alert {id}, {alert['name']}.")


@alerts.command()
@_ids
@_note
@with_session
def close(session: Session, ids: tuple[int, ...], note: str) -> None:
    """Resolve alerts by hand."""
    for id in ids:
        alert = session.api.post(f"/alerts/{id}/close", {"note": note})
        session.report(alert, f"Closed alert {id}, {alert['name']}.")
