import time
from collections import deque
from collections.abc import Iterator
from time import monotonic
from typing import Any

import click

from tocsin.commands.searching import search_options, title_of
from tocsin.commands.why import print_verdicts
from tocsin.remote.api import LARGEST_PAGE, Api, Exit, Failed
from tocsin.remote.session import (
    Noun,
    Session,
    add_show,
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
    print_json,
    reason,
    safe,
    say,
    warn,
)

POLL_SECONDS = 0.5
# Batches commit out of order, so each poll also covers this many earlier polls.
POLLS_REMEMBERED = 4
SEARCHED_SECONDS = 60

_OUTCOMES = (
    "refused stale silenced inhibited duplicate awaiting_approval queued capped cooldown notified"
    " recorded"
)
_COLUMNS: Columns = {
    "id": "id",
    "received": lambda event: moment(event["received_at"]),
    **{name: name for name in ("source", "name", "subject", "status", "outcome")},
    "reason": lambda event: reason(event["reason"]),
}

events = Noun("events", help="Events received, each with its outcome and reason.")
add_show(events)


@events.command("list")
@search_options
@filter_option("source", str)
@filter_option("outcome", _OUTCOMES)
@filter_option("alert_id", int)
@limit_option
@click.option("--follow", "-f", is_flag=True, help="Keep printing events, oldest first.")
@with_session
def list_events(session: Session, limit: int, follow: bool, **query: Any) -> None:
    """List events, newest first. MATCHERS are such as namespace=shop, or free words."""
    if not follow:
        session.show_list("/events", _COLUMNS, limit, **query)
        return
    for event in _follow(session.api, limit, query):
        if session.as_json:
            print_json(event, indent=None)
        else:
            about = "  ".join(cell(event[name]) for name in ("source", "name", "subject", "status"))
            stamp = dim(f"{moment(event['received_at'])}  {event['id']}")
            say(f"{stamp}  {about}  {coloured(event['outcome'])}: {reason(event['reason'])}")


@events.command()
@id_argument
@with_session
def explain(session: Session, id: int) -> None:
    """Show how each guardrail, rule and channel handled an event."""
    explanation = session.api.get(f"/events/{id}/explain")
    if session.as_json:
        print_json(explanation)
        return
    name = cell(title_of(explanation["event"]))
    say(f"Event {id}, {name}: {coloured(explanation['outcome'])}: {reason(explanation['reason'])}")
    for gate in explanation["guardrails"]:
        say(dim(f"  {gate['name']}: {reason(gate['reason'])}"))
    print_verdicts(explanation, with_conditions=True)


@events.command()
@id_argument
@with_session
def raw(session: Session, id: int) -> None:
    """Print the request that carried an event."""
    answer = session.api.get(f"/events/{id}/raw")
    if session.as_json:
        print_json(answer)
    else:
        say(safe(answer["body"]))


def _follow(api: Api, limit: int, query: Item) -> Iterator[Item]:
    first = api.page("/events", limit, **query)["items"]
    yield from reversed(first)
    seen = {event["id"] for event in first}
    floors = deque([min(seen, default=0)], maxlen=POLLS_REMEMBERED)
    was_unreachable, answered_at = False, monotonic()
    while True:
        time.sleep(POLL_SECONDS)
        recent = query
        if query["match"] and not query["since"]:
            # Otherwise each poll would search the whole history for a rare match.
            recent = query | {"since": f"{monotonic() - answered_at + SEARCHED_SECONDS:.0f}s"}
        try:
            new = [one for one in _newer_than(api, floors[0], recent) if one["id"] not in seen]
        except Failed as failure:
            if failure.exit_code != Exit.UNREACHABLE:
                raise
            if not was_unreachable:
                warn(f"{failure.message} Still trying.")
            was_unreachable = True
            continue
        was_unreachable, answered_at = False, monotonic()
        yield from reversed(new)
        seen = {id for id in seen if id >= floors[0]} | {event["id"] for event in new}
        floors.append(max(seen, default=floors[-1]))


def _newer_than(api: Api, floor: int, query: Item) -> Iterator[Item]:
    limit, cursor = 20, None
    while True:
        page = api.get("/events", limit=limit, cursor=cursor, **query)
        yield from (event for event in page["items"] if event["id"] > floor)
        limit, cursor = LARGEST_PAGE, page["next_cursor"]
        if cursor is None or int(cursor) <= floor:
            return
