import time

import click

from tocsin.remote.api import Exit, Failed
from tocsin.remote.session import Session, with_session
from tocsin.remote.terminal import (
    Item,
    cell,
    coloured,
    dim,
    print_fields,
    print_json,
    relative,
    say,
    warn,
)

# Each worker reports every 10 seconds at most.
PATIENCE_SECONDS = 12


@click.command()
@with_session
def status(session: Session) -> None:
    """Show what is firing, and how Tocsin is doing."""
    answer = session.api.get("/status")
    if session.as_json:
        print_json(answer)
        return
    print_fields(
        {
            "server": f"{session.api.url}, version {answer['version']}",
            "you": f"{answer['caller']['name']} ({answer['caller']['role']})",
            "firing": ", ".join(
                f"{n} {level}" for level, n in reversed(answer["alerts_firing"].items())
            ),
            "messages pending": answer["deliveries_pending"],
            "oldest queued": relative("oldest_pending_at")(answer),
            "workers": len(answer["workers"]),
            "monitors read": relative("evaluated_at")(answer["evaluator"]),
        }
    )
    for finding in answer["findings"]:
        warn(f"{finding['subject']}: {finding['detail']} {finding['remedy'] or ''}".strip())


@click.command()
@with_session
def doctor(session: Session) -> None:
    """Check servers, workers, secrets and programs, and say how to fix problems."""
    try:
        findings, code = _findings(session), Exit.FAILED
    except Failed as failure:
        findings = [
            {"subject": "API", "state": "problem", "detail": failure.message, "remedy": None}
        ]
        code = Exit(failure.exit_code)
    if session.as_json:
        print_json({"findings": findings})
    else:
        _print(findings)
    if any(finding["state"] == "problem" for finding in findings):
        raise SystemExit(code)


def _findings(session: Session) -> list[Item]:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (checkup := session.api.get("/status/checkup"))["settled"]:
        if time.monotonic() > deadline:
            break
        time.sleep(0.3)
    api = {"subject": "API", "state": "ok", "detail": f"{session.api.url} answers.", "remedy": None}
    return [api, *checkup["findings"]]


def _print(findings: list[Item]) -> None:
    for finding in findings:
        say(f"{coloured(finding['state'], 9)}{finding['subject']}: {cell(finding['detail'])}")
        if finding["remedy"]:
            say(dim(f"{' ' * 9}{cell(finding['remedy'])}"))
