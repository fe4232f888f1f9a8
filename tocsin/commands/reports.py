"""`tocsin reports`: response times and noise, as a table or as CSV."""

from collections.abc import Callable
from typing import Any

import click

from app.domain.matching.names import short_name
from app.reports.statistics.table import MOST_ROWS, as_csv, figure_text
from tocsin.remote.api import segment
from tocsin.remote.session import Session, with_session
from tocsin.remote.terminal import Item, cell, dim, moment, print_json, print_table, say, warn


@click.command()
@click.argument("name", required=False)
@click.option("--since", help="A time, or how long ago, such as 7d. By default 30d.")
@click.option("--until", help="A time, or how long ago. By default now.")
@click.option("--match", help="Only the alerts that match, such as 'namespace=shop'.")
@click.option("--by", help="Fields or labels to group by, such as name,namespace.")
@click.option("--limit", "-n", type=click.IntRange(1, MOST_ROWS), help="The most rows to show.")
@click.option("--csv", "is_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@with_session
def reports(session: Session, name: str | None, is_csv: bool, **query: Any) -> None:
    """Report response times and noise. With no NAME, list the reports."""
    if name is None:
        _list_reports(session)
        return
    if is_csv:
        query["limit"] = query["limit"] or MOST_ROWS
    report = session.api.get(f"/reports/{segment(name)}", **query)
    for warning in report["warnings"]:
        warn(warning)
    if session.as_json:
        print_json(report)
        return
    if is_csv:
        click.echo(as_csv(report).encode(), nl=False)
    else:
        _print_report(report)
    if len(report["items"]) < report["row_count"]:
        say(dim(f"These are {len(report['items']):,} of {report['row_count']:,} rows."), err=True)


def _list_reports(session: Session) -> None:
    listed = session.api.get("/reports")
    if session.as_json:
        print_json(listed)
    else:
        print_table(listed["items"], {"name": "name", "description": "description"})


def _print_report(report: Item) -> None:
    period = f"{moment(report['since'])} to {moment(report['until'])}"
    say(f"{click.style(report['title'], bold=True)}, {period}\n")
    total = {"labels": {report["by"][0]: "(total)"}, "figures": report["total"]}
    labels = {cell(short_name(field)): _label(field) for field in report["by"]}
    figures = {column["heading"]: _figure(column) for column in report["columns"]}
    print_table([*report["items"], total], labels | figures)


def _label(field: str) -> Callable[[Item], Any]:
    return lambda row: row["labels"].get(field)


def _figure(column: Item) -> Callable[[Item], str]:
    return lambda row: figure_text(row["figures"][column["name"]], column["unit"])
