"""Configuration as code. `validate`, `test`, `schema` and the import need no server."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import click

from app.config_files.loading import BadFiles, ConfigFiles
from app.config_files.sections import kind_of
from app.config_files.shapes import file_shape
from app.config_files.writing import to_yaml
from tocsin.remote.api import Exit, Failed, segment
from tocsin.remote.session import Session, with_session
from tocsin.remote.terminal import Item, cell, dim, print_json, safe, say, warn

paths_argument = click.argument(
    "paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
prune_option = click.option(
    "--prune", is_flag=True, help="Delete file-managed items that are not in these files."
)

_SIGNS = {"create": ("+", "green"), "update": ("~", "yellow"), "delete": ("-", "red")}


@click.group()
def config() -> None:
    """Check, compare, apply, export and test configuration files."""


@config.command()
@paths_argument
@click.option("--partial", is_flag=True, help="Allow references to items not in the files.")
@with_session
def validate(session: Session, paths: tuple[Path, ...], partial: bool) -> None:
    """Check files or folders, without a server."""
    from app.backtest.rule_tests import read_cases
    from app.config_files.document import config_of, read_entries
    from app.domain.config.snapshot import Config
    from app.resources.findings import Setup
    from app.resources.warnings import findings_about

    files = ConfigFiles(paths)
    with files.locating_errors():
        entries = read_entries(files.sections)
        items = {entry.id: entry.item for entry in entries}
        given = Config(0, {}).changed(items) if partial else config_of(entries)
        findings = findings_about(Setup(given, datetime.now(UTC), is_partial=partial))
        warnings = [finding.sentence for finding in findings]
        read_cases(files.tests)
    counts = Counter(entry.section for entry in entries)
    summary = ", ".join(
        f"{count} {kind_of(section) if count == 1 else section}"
        for section, count in counts.items()
    )
    session.report({"items": counts, "warnings": warnings}, f"Valid: {summary or 'it is empty'}.")


@config.command()
@paths_argument
@prune_option
@click.option("--exit-code", is_flag=True, help="Exit with 7 if anything would change.")
@with_session
def diff(session: Session, paths: tuple[Path, ...], prune: bool, exit_code: bool) -> None:
    """Show what apply would change."""
    files = ConfigFiles(paths)
    with locating_refusals(files):
        plan = session.api.post("/config/diff", {"config": files.sections, "prune": prune})
    _report_plan(session, plan, "to change")
    if exit_code and plan["changes"]:
        raise SystemExit(Exit.DIFFERENT)


@config.command()
@paths_argument
@prune_option
@with_session
def apply(session: Session, paths: tuple[Path, ...], prune: bool) -> None:
    """Apply files in one transaction."""
    files = ConfigFiles(paths)
    with locating_refusals(files):
        request = {"config": files.sections, "prune": prune, "origin": files.origin}
        plan = session.api.post("/config/apply", request)
    _report_plan(session, plan, "changed")


@config.command()
@with_session
def export(session: Session) -> None:
    """Print the server's configuration as YAML."""
    document = session.api.get("/config")
    if session.as_json:
        print_json(document)
    else:
        say(to_yaml(document), nl=False)


@config.command()
@click.option("--delete", nargs=2, metavar="KIND NAME", help="Delete this item.")
@with_session
def unreadable(session: Session, delete: tuple[str, str] | None) -> None:
    """Show the stored items that no longer validate, as after a rollback."""
    if delete:
        kind, name = delete
        session.api.call("DELETE", f"/config/unreadable/{segment(kind)}/{segment(name)}")
        session.report({"kind": kind, "name": name}, f"Deleted {kind} {name}.")
        return
    page = session.api.get("/config/unreadable")
    if session.as_json:
        print_json(page)
        return
    for item in page["items"]:
        say(click.style(cell(f"{item['kind']} {item['name']}: {item['unreadable']}"), bold=True))
        for field, value in item["stored"].items():
            say(f"    {cell(field)}: {_literal(value)}")
    if not page["items"]:
        say("Every stored item can be read.")


@config.command()
@paths_argument
@with_session
def test(session: Session, paths: tuple[Path, ...]) -> None:
    """Run the files' rule tests, without a server."""
    from app.backtest.rule_tests import read_cases, run_cases
    from app.config_files.document import config_of, read_entries

    files = ConfigFiles(paths)
    if not files.tests:
        raise BadFiles(f"{files.origin}: There is no `tests:` section to run.")
    with files.locating_errors():
        results = run_cases(config_of(read_entries(files.sections)), read_cases(files.tests))
    lines = []
    for position, result in enumerate(results):
        word, colour = ("FAIL", "red") if result.mismatches else ("ok  ", "green")
        lines.append(f"{click.style(word, fg=colour)} {cell(result.name)}")
        for one in result.mismatches:
            place = files.place_of(
                ("tests", str(position), "timeline", str(one.step), "expect", one.field)
            )
            lines.append(f"     {safe(place)}: {one.field}: {cell(one.problem)}")
    failed = sum(bool(result.mismatches) for result in results)
    if session.as_json:
        print_json({"failed": failed, "tests": [asdict(result) for result in results]})
    else:
        say("\n".join([*lines, f"\n{len(results) - failed} passed, {failed} failed."]))
    if failed:
        raise SystemExit(Exit.FAILED)


@config.command()
def schema() -> None:
    """Print the JSON Schema of a configuration file, for editors."""
    say(json.dumps(file_shape(), indent=2))


@config.command("import-alertmanager")
@click.argument(
    "files",
    metavar="FILE...",
    nargs=-1,
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
)
@click.option(
    "--secrets-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write each secret there, as a file that only you can read.",
)
@click.option("--channels-off", is_flag=True, help="Turn every channel off, for a trial.")
@click.option("--any-namespace", is_flag=True, help="Limit no AlertmanagerConfig to its namespace.")
def import_alertmanager(
    files: tuple[Path, ...], secrets_dir: Path | None, channels_off: bool, any_namespace: bool
) -> None:
    """Convert Alertmanager's configuration.

    Give an alertmanager.yml, its Secret, a chart's values, or AlertmanagerConfig resources.
    Exits with 1 if a route that told someone would now tell no one.
    """
    from tocsin.importing.alertmanager import convert
    from tocsin.importing.summary import details, summary

    imported = convert(files, any_namespace=any_namespace, channels_off=channels_off)
    unset = imported.secrets.write(secrets_dir)
    comments = "".join(f"# {cell(line)}\n" for line in details(imported, unset))
    say(f"{comments}\n{to_yaml(imported.document)}".lstrip(), nl=False)
    for line in summary(imported, unset):
        say(safe(line), err=True)
    if imported.failures:
        raise SystemExit(Exit.FAILED)


@contextmanager
def locating_refusals(files: ConfigFiles) -> Iterator[None]:
    try:
        yield
    except Failed as failure:
        if not failure.errors or not set(failure.errors) <= set(files.sections):
            raise
        raise files.problems_in(failure.errors) from None


def _report_plan(session: Session, plan: Item, verb: str) -> None:
    for warning in plan["warnings"]:
        warn(warning)
    if session.as_json:
        print_json(plan)
        return
    for change in plan["changes"]:
        _print_change(change)
    for kept in plan["kept"]:
        why = "--prune would delete it" if kept["managed_by"] else "no file manages it"
        say(dim(f"  {kept['kind']} {kept['name']} stays: {why}"))
    count = len(plan["changes"])
    say(f"{_counted(count, 'item')} {verb}." if count else "No changes.")


def _print_change(change: Item) -> None:
    sign, colour = _SIGNS[change["action"]]
    say(click.style(f"{sign} {change['kind']} {change['name']}", fg=colour, bold=True))
    before, after = change["before"], change["after"]
    for field in {**before, **after} if change["action"] != "delete" else ():
        was = f"{_literal(before.get(field))} -> " if change["action"] == "update" else ""
        if field != "name":
            say(f"    {field}: {was}{_literal(after.get(field))}")


def _literal(value: object) -> str:
    is_plain = isinstance(value, str) and value.isprintable() and value.strip() == value != ""
    return safe(str(value) if is_plain else json.dumps(value, ensure_ascii=False))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
