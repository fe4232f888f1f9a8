"""`tocsin why`: one alert's events, delivery attempts, approvals and jobs."""

from collections.abc import Container

import click

from app.reports.story import Line, deciding_event, story_of
from tocsin.commands.alerts import print_notifications, state_of
from tocsin.commands.notes import print_recurrence
from tocsin.remote.api import Api, Exit, Failed
from tocsin.remote.session import Session, with_session
from tocsin.remote.terminal import Item, cell, coloured, dim, moment, print_json, reason, say

MOST_EVENTS = 1000


@click.command()
@click.argument("alert", required=False)
@click.option("--host", help="With a name, the latest alert on this host.")
@click.option("--person", help="Answer for this person. By default, the one you are linked to.")
@with_session
def why(session: Session, alert: str | None, host: str | None, person: str | None) -> None:
    """Say why you were paged, or why not.

    ALERT is an id or a name. By default, it is the latest alert that paged you.
    """
    found = _find(session.api, alert or _latest_to_page(session.api, person), host)
    path = f"/alerts/{found['id']}"
    paging = session.api.get(f"{path}/pages", person=person)
    page = session.api.page(f"{path}/timeline", MOST_EVENTS, fold=not session.as_json)
    history = session.api.get(f"{path}/history")
    events = page["items"][::-1]
    deciding = deciding_event(events)
    explanation = deciding and session.api.get(f"/events/{deciding['id']}/explain")
    if session.as_json:
        answer = {"alert": found, "timeline": events, "explanation": explanation}
        print_json({**answer, "history": history, "paging": paging})
        return
    _print_heading(found)
    if paging["answer"]:
        _print_answer(paging["answer"])
    if page["next_cursor"]:
        say(dim(f"Only the last {MOST_EVENTS:,} events are shown."))
    upcoming = [Line(one["at"], "next", one["text"]) for one in paging["next"]]
    for line in [*story_of(events, found), *upcoming]:
        say(f"{dim(str(moment(str(line.at))))}  {coloured(line.word, 18)}{reason(line.text)}")
    if found["labels"]:
        say(f"\nLabels: {cell(found['labels'])}")
    print_notifications(found)
    if history["count"]:
        say()
        print_recurrence(history)
    if explanation:
        say(f"\nAt event {explanation['event']['id']}:")
        print_verdicts(explanation, told=found["told"])


def _print_heading(alert: Item) -> None:
    where = f" on {cell(alert['subject'])}" if alert["subject"] else ""
    words = dict.fromkeys([alert["severity"], state_of(alert)])
    if alert["flapping"]:
        words["flapping"] = None
    state = ", ".join(map(coloured, words))
    say(f"Alert {alert['id']}: {click.style(cell(alert['name']), bold=True)}{where} ({state})")
    if alert["recovery"]:
        say(cell(alert["recovery"]))
    if alert["summary"]:
        say(f"{'Was: ' if alert['state'] == 'resolved' else ''}{cell(alert['summary'])}")
    say()


def _print_answer(answer: Item) -> None:
    say(click.style(cell(answer["summary"]), bold=True))
    for one in answer["reasons"]:
        at = f"{dim(str(moment(one['at'])))}  " if one["at"] else ""
        say(f"  {at}{reason(one['text'])}")
    say()


def print_verdicts(
    explanation: Item, *, told: Container[str] = (), with_conditions: bool = False
) -> None:
    """`told` has the channels that know of the alert, from this event or another."""
    for section, noun, verdict in (
        ("inhibitions", "inhibition", "held"),
        ("rules", "rule", "matched"),
        ("channels", "channel", "sent"),
    ):
        for one in explanation[section]:
            status = f"{one['status']}; " if one.get("status") else ""
            holds = one[verdict] or (not status and one.get("channel") in told)
            mark = dim("...") if one.get("status") == "queued" else _mark(holds)
            say(f"  {mark} {noun} {one[noun]}: {status}{reason(one['reason'])}")
            for part in one["conditions"] if with_conditions else ():
                values = dim(f"({cell(part['error'] or part['values'])})")
                say(f"      {_mark(part['passed'])} {cell(part['expression'])}  {values}")
            for answer in one.get("guardrails", ()) if with_conditions else ():
                say(f"      {_mark(answer['passed'])} {reason(answer['reason'])}")
    if not explanation["channels"]:
        say("  No channel existed.")


def _mark(holds: bool) -> str:
    return click.style("yes", fg="green") if holds else click.style("no ", fg="red")


def _latest_to_page(api: Api, person: str | None) -> str:
    if pages := api.get("/pages", person=person, limit=1)["items"]:
        return str(pages[0]["alert_id"])
    problem = f"No page to {person or 'you'} is on record. Name an alert to see why not."
    raise Failed(problem, Exit.NOT_FOUND)


def _find(api: Api, alert: str, host: str | None) -> Item:
    if alert.isascii() and alert.isdigit():
        found: Item = api.get(f"/alerts/{alert}")
        return found
    if items := api.get("/alerts", name=alert, host=host, limit=1)["items"]:
        return dict(api.get(f"/alerts/{items[0]['id']}"))
    problem = f"No alert named {alert} has reached Tocsin{f' for {host}' if host else ''}."
    if refused := api.get("/events", outcome="refused", limit=1)["items"]:
        last = refused[0]
        problem += (
            f"\nA post to source {last['source']} was refused at {moment(last['received_at'])}:"
            f" {last['reason']}"
        )
    raise Failed(problem, Exit.NOT_FOUND)
