"""The verbs that show how checks and heartbeats have done."""

from datetime import timedelta

from app.base.durations import format_elapsed, roughly
from tocsin.commands.named import NamedNoun
from tocsin.remote.session import Session, limit_option, with_session
from tocsin.remote.terminal import Columns, Item, print_json, print_table, relative


def add_uptime(checks: NamedNoun) -> None:
    @checks.verb
    def uptime(session: Session, name: str) -> None:
        """Show each target's uptime and response times."""
        page = session.api.page(f"{checks.path_of(name)}/uptime", None)
        if session.as_json:
            print_json(page)
            return
        rows = [
            {"target": one["target"], "last": period, **one[f"last_{period}"]}
            for one in page["items"]
            for period in ("24h", "7d", "30d")
        ]
        columns: Columns = {
            "target": "target",
            "last": "last",
            "uptime": lambda row: _with_unit(row["uptime_percent"], "%"),
            "probed": lambda row: roughly(
                timedelta(seconds=row["up_seconds"] + row["down_seconds"])
            ),
            "mean": lambda row: _with_unit(row["mean_response_ms"], "ms"),
            "slowest": lambda row: _with_unit(row["slowest_response_ms"], "ms"),
        }
        print_table(rows, columns)


def add_pings(heartbeats: NamedNoun) -> None:
    @heartbeats.command()
    @heartbeats.name_argument
    @limit_option
    @with_session
    def pings(session: Session, name: str, limit: int) -> None:
        """List its latest pings, with run times. --json has the whole output."""
        columns: Columns = {
            "at": relative("received_at"),
            "kind": "kind",
            "status": "exit_status",
            "ran for": _run_time,
            "last line": lambda ping: ping["output"].rpartition("\n")[2],
        }
        session.show_list(f"{heartbeats.path_of(name)}/pings", columns, limit)


def _with_unit(value: float | None, unit: str) -> str | None:
    return None if value is None else f"{value:g}{unit}"


def _run_time(ping: Item) -> str | None:
    seconds = ping["run_seconds"]
    return None if seconds is None else format_elapsed(timedelta(seconds=seconds))
