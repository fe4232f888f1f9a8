"""Runs one command."""

from pathlib import Path

from app.domain.jobs.kinds.shell import Shell
from app.jobs.running.checkout import Checkout
from app.jobs.running.execution import Command, Execution


def run_shell(action: Shell, execution: Execution, checkout: Checkout) -> None:
    folder = Path(action.cwd) if action.cwd else execution.scratch
    execution.run(Command(action.argv or (), folder, stops_its_helpers=False))
