"""People and rotas."""

import click

from tocsin.commands.field_options import parse_field
from tocsin.commands.message_tests import await_results, why_undelivered
from tocsin.commands.named import NamedNoun
from tocsin.remote.api import Failed
from tocsin.remote.session import Id, Session, limit_option, with_session
from tocsin.remote.terminal import Columns, Item, dim, moment, print_json, print_table, say
from tocsin.time_options import LocalTime


def _contacts(person: Item) -> str:
    return "; ".join(f"{one['after']}: {one['channel']} {one['to']}" for one in person["contacts"])


def _failing(person: Item) -> str:
    failing = [one for one in person["contact_status"] if one["last_error"]]
    return "; ".join(f"{one['channel']}: {one['last_error']}" for one in failing)


def _who(on_call: Item) -> str:
    return ", ".join(on_call["people"]) or "no one"


people = NamedNoun(
    "people",
    "Who can be paged, and how.",
    {"user": "user", "on call for": "on_call_for", "contacts": _contacts, "failing": _failing},
).with_add_and_remove()
rotas = NamedNoun(
    "rotas",
    "Who is on call, and when.",
    {
        "timezone": "timezone",
        "on call": lambda rota: _who(rota["on_call"]),
        "until": lambda rota: moment(rota["on_call"]["until"]),
        "next": lambda rota: rota["on_call"]["next"],
    },
).with_add_and_remove()

_PERIOD: Columns = {
    "from": lambda one: moment(one["starts_at"]),
    "until": lambda one: moment(one["ends_at"]),
}


def _add_shifts(noun: NamedNoun, columns: Columns) -> None:
    @noun.command(help=f"List a {noun.singular}'s shifts, in your local time.")
    @noun.name_argument
    @click.option("--since", type=LocalTime(), help="By default, now.")
    @click.option("--until", type=LocalTime(), help="By default, 28 days later.")
    @with_session
    def shifts(session: Session, name: str, **period: str | None) -> None:
        listed = session.api.get(f"{noun.path_of(name)}/shifts", **period)
        if session.as_json:
            print_json(listed)
        elif not listed["items"]:
            say("No shifts in that period.", err=True)
        else:
            print_table(listed["items"], {**_PERIOD, **columns, "reason": "reason"})
            if listed["next_since"]:
                say(dim(f"There are more. Add --since {listed['next_since']}."), err=True)


_add_shifts(people, {"rota": "rota"})
_add_shifts(rotas, {"person": "person"})


@people.command()
@people.name_argument
@click.option("--set", "new", metavar="YAML", help="Such as '[{channel: push, to: topic-1}]'.")
@with_session
def contacts(session: Session, name: str, new: str | None) -> None:
    """Show or replace your own contacts."""
    path = f"{people.path_of(name)}/contacts"
    if new is None:
        session.show(session.api.get(path))
        return
    body = {
        "contacts": parse_field("set", new, people.fields.variants[0]["properties"]["contacts"])
    }
    session.report(session.api.call("PUT", path, json=body), f"Changed the contacts of {name}.")


@people.command()
@people.name_argument
@click.option("--contact", type=int, help="Its number, counted from 1. By default, all.")
@with_session
def test(session: Session, name: str, contact: int | None) -> None:
    """Send a test to a person's contacts, and wait for the results."""
    body = {} if contact is None else {"contact": contact}
    tests = await_results(session, session.api.post(f"{people.path_of(name)}/test", body)["items"])
    if session.as_json:
        print_json({"items": tests})
    else:
        print_table(
            tests, {"channel": "channel", "result": lambda one: why_undelivered(one) or "delivered"}
        )
    if failed := sum(one["state"] != "delivered" for one in tests):
        raise Failed(f"{failed} of {len(tests)} tests did not arrive.")


@people.command()
@people.name_argument
@click.option("--off", is_flag=True, help="Turn the feed off.")
@with_session
def feed(session: Session, name: str, off: bool) -> None:
    """Make the address of a calendar feed. The old one stops working."""
    path = f"{people.path_of(name)}/feed"
    if off:
        session.api.call("DELETE", path)
        session.report({"name": name}, f"The calendar feed of {name} is off.")
    else:
        made = session.api.post(path)
        session.report(made, f"Subscribe to this address. It is shown only once.\n{made['url']}")


@rotas.command("on-call")
@rotas.name_argument
@click.option("--at", type=LocalTime(), help="By default, now.")
@with_session
def on_call(session: Session, name: str, at: str | None) -> None:
    """Show who is on call, and until when."""
    answer = session.api.get(f"{rotas.path_of(name)}/on-call", at=at)
    who = f"{_who(answer)} is {answer['reason']}" if answer["people"] else answer["reason"]
    until = f", until {moment(answer['until'])}" if answer["until"] else ""
    successor = f" Then {', '.join(answer['next'])}." if answer["next"] else ""
    session.report(answer, f"{who}{until}.{successor}")


@rotas.command()
@rotas.name_argument
@click.argument("person", required=False)
@click.option("--starts-at", type=LocalTime(), help="By default, now.")
@click.option("--ends-at", type=LocalTime(), help="Give this or --for.")
@click.option("--for", "duration", help="How long, such as 8h.")
@click.option("--comment", "-m", default="", help="Why.")
@with_session
def override(session: Session, name: str, duration: str | None, **request: str | None) -> None:
    """Put PERSON, or else yourself, on call for a time."""
    made = session.api.post(f"{rotas.path_of(name)}/overrides", {**request, "for": duration})
    period = f"from {moment(made['starts_at'])} until {moment(made['ends_at'])}"
    session.report(made, f"Override {made['id']} puts {made['person']} on call {period}.")


@rotas.command()
@rotas.name_argument
@click.option("--with-ended", is_flag=True, help="List those that are over, too.")
@limit_option
@with_session
def overrides(session: Session, name: str, with_ended: bool, limit: int) -> None:
    """List a rota's overrides."""
    columns = {"id": "id", "person": "person", **_PERIOD, "by": "created_by", "comment": "comment"}
    session.show_list(f"{rotas.path_of(name)}/overrides", columns, limit, with_ended=with_ended)


@rotas.command("remove-override")
@rotas.name_argument
@click.argument("id", type=Id())
@with_session
def remove_override(session: Session, name: str, id: int) -> None:
    """Delete an override. One that has begun ends now."""
    session.api.call("DELETE", f"{rotas.path_of(name)}/overrides/{id}")
    session.report({"id": id}, f"Deleted override {id}.")
