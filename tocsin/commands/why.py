"""One alert's story, from its receipt to each attempt, approval and job."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import click

from tocsin.commands.alerts import standing
from tocsin.remote.api import Api, Exit, Failed
from tocsin.remote.session import Session, with_session
from tocsin.remote.terminal import Item, cell, coloured, dim, moment, print_json, say

MOST_EVENTS = 1000

_DECIDING = ("received", "reviewed", "overdue")


class _Line(NamedTuple):
    at: str
    word: str
    text: str


@click.command()
@click.argument("alert")
@click.option("--host", help="With a name, the latest alert on this host.")
@with_session
def why(session: Session, alert: str, host: str | None) -> None:
    """Say why you were paged, or why not. ALERT is an id or a name."""
    found = _find(session.api, alert, host)
    page = session.api.page(f"/alerts/{found['id']}/timeline", MOST_EVENTS)
    events = page["items"][::-1]
    deciding = _deciding_event(events)
    explanation = deciding and session.api.get(f"/events/{deciding['id']}/explain")
    if session.as_json:
        print_json({"alert": found, "timeline": events, "explanation": explanation})
        return
    where = f" on {cell(found['host'])}" if found["host"] else ""
    state = f"{coloured(found['severity'])}, {coloured(standing(found))}"
    say(f"Alert {found['id']}: {click.style(cell(found['name']), bold=True)}{where} ({state})")
    say(f"{cell(found['summary'])}\n" if found["summary"] else "")
    if page["next_cursor"]:
        say(dim(f"Only the last {MOST_EVENTS:,} events are shown."))
    for line in sorted(_story(events), key=lambda line: datetime.fromisoformat(line.at)):
        say(f"{dim(str(moment(line.at)))}  {coloured(line.word, 18)}{cell(line.text)}")
    if explanation:
        say(f"\nAt event {explanation['event']['id']}:")
        print_verdicts(explanation)


def print_verdicts(explanation: Item, *, with_conditions: bool = False) -> None:
    for section, noun, verdict in (
        ("inhibitions", "inhibition", "held"),
        ("rules", "rule", "matched"),
        ("channels", "channel", "sent"),
    ):
        for one in explanation[section]:
            say(f"  {_mark(one[verdict])} {noun} {one[noun]}: {cell(one['reason'])}")
            for part in one["conditions"] if with_conditions else ():
                values = dim(f"({cell(part['error'] or part['values'])})")
                say(f"      {_mark(part['passed'])} {cell(part['expression'])}  {values}")
            for answer in one.get("guardrails", ()) if with_conditions else ():
                say(f"      {_mark(answer['passed'])} {cell(answer['reason'])}")
    if not explanation["channels"]:
        say("  No channel existed.")


def _mark(holds: bool) -> str:
    return click.style("yes", fg="green") if holds else click.style("no ", fg="red")


def _find(api: Api, alert: str, host: str | None) -> Item:
    if alert.isascii() and alert.isdigit():
        found: Item = api.get(f"/alerts/{alert}")
        return found
    if items := api.get("/alerts", name=alert, host=host, limit=1)["items"]:
        return dict(items[0])
    problem = f"No alert named {alert} has reached Tocsin{f' for {host}' if host else ''}."
    if refused := api.get("/events", outcome="refused", limit=1)["items"]:
        last = refused[0]
        problem += (
            f"\nA post to source {last['source']} was refused at {moment(last['received_at'])}:"
            f" {last['reason']}"
        )
    raise Failed(problem, Exit.NOT_FOUND)


def _deciding_event(events: list[Item]) -> Item | None:
    """The latest firing that told someone, or else the latest that could have."""
    firings = [one for one in events if one["cause"] in _DECIDING and one["status"] == "firing"]
    told = [one for one in firings if one["deliveries"] or one["jobs"]]
    decided = [one for one in firings if one["outcome"] != "duplicate"]
    return next(reversed(told or decided or firings), None)


def _story(events: list[Item]) -> Iterator[_Line]:
    duplicates = [event for event in events if event["outcome"] == "duplicate"]
    for event in events:
        if event["outcome"] == "duplicate":
            continue
        arrival = (
            f"{event['status']} from {event['source']}: " if event["cause"] == "received" else ""
        )
        yield _Line(event["received_at"], event["outcome"], f"{arrival}{event['reason']}")
        for delivery in event["deliveries"]:
            yield from _attempts(delivery)
        for job in event["jobs"]:
            yield from _job(job)
    if duplicates:
        last = duplicates[-1]
        yield _Line(last["received_at"], "duplicate", f"{len(duplicates)} in all; {last['reason']}")


def _attempts(delivery: Item) -> Iterator[_Line]:
    what = f"{delivery['kind']} message to {delivery['channel']}"
    for failure in delivery["failures"] or ():
        yield _Line(failure["at"], "failed", f"{what}: {failure['error']}")
    if delivery["state"] == "pending":
        yield _Line(delivery["not_before"], "pending", f"{what} is due")
    elif delivery["state"] == "delivered":
        size = delivery["group_size"] or 1
        company = f", with {size - 1} more" if size > 1 else ""
        text = f"{what}, at attempt {delivery['attempts']}{company}"
        yield _Line(delivery["finished_at"], "delivered", text)
    else:
        yield _Line(delivery["finished_at"], delivery["state"], f"{what}: {delivery['last_error']}")


def _job(job: Item) -> Iterator[_Line]:
    name = f"job {job['id']} ({job['kind']}, {job['started_by']})"
    for notice in job["notices"]:
        yield from _attempts(notice)
    if (approval := job["approval"]) and approval["decided_at"]:
        who = f"by {approval['decided_by']}" if approval["decided_by"] else approval["reason"]
        yield _Line(approval["decided_at"], approval["state"], f"approval {job['id']}: {who}")
    if job["started_at"]:
        yield _Line(job["started_at"], "running", f"{name} on {job['worker']}")
    if job["finished_at"]:
        details = [name, job["error"], job["verification"] and f"fix {job['verification']}"]
        yield _Line(job["finished_at"], job["state"], ": ".join(filter(None, details)))
