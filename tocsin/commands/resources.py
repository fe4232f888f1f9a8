"""The kinds of named configuration that need little beyond the common verbs."""

from collections.abc import Callable

import click

from tocsin.commands.named import NamedNoun, address_of, url_of
from tocsin.commands.silences import scope_of
from tocsin.commands.source_trial import add_try
from tocsin.commands.watching import add_pings, add_uptime
from tocsin.remote.api import Exit, Failed
from tocsin.remote.session import Session, add_action, with_session
from tocsin.remote.terminal import (
    Columns,
    Item,
    cell,
    moment,
    print_json,
    print_table,
    relative,
    say,
)


def _noun(
    section: str, description: str, plain: str, **computed: Callable[[Item], object]
) -> NamedNoun:
    columns = {name.replace("_", " "): name for name in plain.split()}
    return NamedNoun(section, description, {**columns, **computed}).with_add_and_remove()


def _add_address(noun: NamedNoun) -> None:
    @noun.verb
    def address(session: Session, name: str) -> None:
        """Print the address to post to."""
        url = url_of(session, session.api.get(noun.path_of(name)))
        if url is None:
            raise Failed("Seeing its address needs the configure permission.", Exit.NOT_ALLOWED)
        session.report({"url": url}, url)


def _add_rotate(noun: NamedNoun) -> None:
    @noun.verb
    def rotate(session: Session, name: str) -> None:
        """Replace its token. The old one stops working at once."""
        item = session.api.post(f"{noun.path_of(name)}/rotate")
        sentence = f"Replaced the token of {name}.{address_of(session, item)}"
        if reference := item.get("token_ref"):
            sentence = f"Replaced only the signing secret. For a new token, change {reference}."
        session.report(item, sentence)


def _action(item: Item) -> str:
    action = item["action"]
    return f"{action['kind']} {_recipients(action)}"


def _recipients(part: Item) -> str:
    """Of a step, or of a notify action."""
    rotas = [f"rota {name}" for name in part.get("rotas", ())]
    return ", ".join([*rotas, *part.get("people", ()), *part.get("channels", ())])


def _targets_up(check: Item) -> str:
    return f"{sum(one['result'] == 'up' for one in check['states'])} of {len(check['targets'])}"


def _steps(escalation: Item) -> str:
    return "; ".join(f"{one['after']}: {_recipients(one)}" for one in escalation["steps"])


sources = _noun("sources", "Senders, each with its own hook.", "kind dedup_window resolve_after")
netgroups = _noun("netgroups", "Names for address ranges.", "prefixes")
rules = _noun(
    "rules", "Conditions and their actions.", "enabled mode cooldown daily_cap when", action=_action
)
inhibitions = _noun(
    "inhibitions", "Mute alerts while another fires.", "enabled while_firing inhibit equal"
)
escalations = _noun(
    "escalations",
    "Remind, and notify more channels, until someone responds.",
    "enabled when remind_every",
    steps=_steps,
)
windows = _noun(
    "windows",
    "Maintenance windows: recurring silences.",
    "cron timezone",
    covers=scope_of,
    opens=relative("starts_at"),
    closes=relative("ends_at"),
)
checks = _noun("checks", "Targets that Tocsin probes.", "kind enabled interval", up=_targets_up)
heartbeats = _noun(
    "heartbeats",
    "URLs that must be pinged on time.",
    "firing",
    pinged=relative("last_ping_at"),
    late=relative("late_at"),
)
workspaces = _noun("workspaces", "OpenTofu configurations.", "path git")
projects = _noun("projects", "Ansible playbooks and their inventory.", "path git")
schedules = _noun(
    "schedules",
    "Jobs that run on a schedule.",
    "enabled every cron",
    action=_action,
    next=relative("next_run_at"),
)
monitors = NamedNoun(
    "monitors",
    "Built-in health alerts.",
    {name: name for name in ("enabled", "severity", "threshold", "unit", "firing")}
    | {"source": "source_state"},
)

add_try(sources)
_add_address(sources)
_add_address(heartbeats)
_add_rotate(sources)
_add_rotate(heartbeats)
add_pings(heartbeats)
add_uptime(checks)
add_action(schedules, "run", "Start its job now.", "Job {id} is {state}.", schedules.name_argument)


@rules.command()
@rules.name_argument
@click.option("--since", default="7d", help="How far back to look.")
@with_session
def shadow(session: Session, name: str, since: str) -> None:
    """Show what a rule would have done while it was in shadow mode."""
    report = session.api.get(f"{rules.path_of(name)}/shadow", since=since)
    if session.as_json:
        print_json(report)
        return
    say(f"Since {moment(report['since'])}: {cell(report['outcomes'] or 'it matched nothing')}")
    if report["examples"]:
        columns: Columns = {"event": "event_id", "at": relative("at"), "reason": "reason"}
        print_table(report["examples"], columns)
