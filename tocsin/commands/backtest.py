import sys
from pathlib import Path

import click

from app.config_files.loading import ConfigFiles
from tocsin.commands.config import locating_refusals, paths_argument, prune_option
from tocsin.remote.api import Exit, Failed
from tocsin.remote.session import Session, with_session
from tocsin.remote.terminal import Columns, Item, dim, moment, print_json, print_table, say

_DIFFERENCES = ("gained", "lost", "delayed")
_COUNTS = {name: name for name in ("before", "after", *_DIFFERENCES)}
_BY_PERSON: Columns = {
    "person": "person",
    **_COUNTS,
    "at night": lambda tally: f"{tally['night_before']:,} -> {tally['night_after']:,}",
}
_EXAMPLES: Columns = {
    "at": lambda example: moment(example["at"]),
    **{name: name for name in ("change", "what", "channel", "person", "rule", "name", "subject")},
}


@click.command()
@paths_argument
@click.option("--since", default="7d", help="How far back to replay.")
@prune_option
@click.option(
    "--exit-code",
    is_flag=True,
    help="Exit with 7 if anything would have differed, or cannot be replayed.",
)
@with_session
def backtest(
    session: Session, paths: tuple[Path, ...], since: str, prune: bool, exit_code: bool
) -> None:
    """Replay past events with these files, and show what would have changed."""
    files = ConfigFiles(paths)
    with locating_refusals(files):
        report = _run(session, {"config": files.sections, "since": since, "prune": prune})
    if session.as_json:
        print_json(report)
    else:
        _print(report)
    may_differ = _differs(report["pages"]) or _differs(report["jobs"]) or report["not_replayed"]
    if exit_code and may_differ:
        raise SystemExit(Exit.DIFFERENT)


def _run(session: Session, request: Item) -> Item:
    is_hidden = not sys.stderr.isatty()
    with click.progressbar(length=100, label="Replaying", file=sys.stderr, hidden=is_hidden) as bar:
        for step in session.api.lines("/config/backtest", request):
            if "error" in step:
                raise Failed(step["error"])
            bar.update(round(100 * step.get("progress", 1)) - bar.pos)
            if "report" in step:
                return dict(step["report"])
    raise Failed("The backtest stopped early.", Exit.UNREACHABLE)


def _print(report: Item) -> None:
    say(f"Replayed the events since {moment(report['since'])}: {report['events']:,} in all.")
    if unlike := report["events"] - report["reproduced"]:
        say(dim(f"With today's configuration, {unlike:,} of them get a different outcome."))
    for noun in ("pages", "jobs"):
        tally = report[noun]
        changes = ", ".join(f"{tally[name]:,} {name}" for name in _DIFFERENCES if tally[name])
        totals = f"{tally['before']:,} -> {tally['after']:,}"
        say(f"{noun.capitalize()}: {totals} ({changes or 'no change'})")
    if unseen := ", ".join(report["not_replayed"]):
        say(f"Not replayed: {unseen}. These changes may gain or lose more pages.")
    for rows, columns in (
        (list(filter(_differs, report["by_channel"])), {"channel": "channel", **_COUNTS}),
        (report["by_person"], _BY_PERSON),
        (list(filter(_differs, report["by_rule"])), {"rule": "rule", "what": "what", **_COUNTS}),
        (report["examples"], _EXAMPLES),
    ):
        if rows:
            say()
            print_table(rows, columns)


def _differs(tally: Item) -> bool:
    return any(tally[name] for name in _DIFFERENCES) or tally["before"] != tally["after"]
