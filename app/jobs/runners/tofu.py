"""Runs OpenTofu: a plan, or the apply of a saved one."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from app.domain.jobs.action import Result
from app.domain.jobs.kinds.tofu import DESTRUCTIVE, Tofu, count_destructive
from app.domain.jobs.model import StateVersion
from app.domain.jobs.states import JobEnded
from app.jobs.running.checkout import Checkout, SavedPlan
from app.jobs.running.execution import Command, Execution

MOST_RESOURCES_NAMED = 200
LARGEST_PLAN = 64 * 1024 * 1024

_HAS_CHANGES = 2
_COUNTS = ("add", "change", "remove", "import", "forget")
_WAIT_FOR_LOCK = "-lock-timeout=5m"
_BACKEND_CHANGED = "Backend configuration changed"
_INSTALL_HINT = "Install OpenTofu, or set TOCSIN_TOFU_BINARY to its path or to terraform."


class _StateFile(msgspec.Struct):
    """The two fields of a state that are not secret."""

    serial: int = 0
    lineage: str = ""


def run_tofu(action: Tofu, execution: Execution, checkout: Checkout) -> None:
    """Without a saved plan, even an apply only plans."""
    tool = _Tool(execution, checkout, checkout.folder(execution))
    tool.initialise()
    execution.findings.state_version = tool.state_version()
    if checkout.saved_plan is None:
        _plan(tool, execution)
    else:
        _apply(tool, execution, checkout.saved_plan)


def read_tofu_state_version(execution: Execution, checkout: Checkout) -> StateVersion:
    """Skips the fetch and `init` where it can, because an approver is waiting."""
    tool = _Tool(execution, checkout, checkout.folder(execution, refresh=False))
    if (
        checkout.code_source
        and checkout.code_source.git
        and not (tool.folder / ".terraform").exists()
    ):
        tool.initialise()
    return tool.state_version()


@dataclass(frozen=True)
class _Tool:
    execution: Execution
    checkout: Checkout
    folder: Path

    def run(
        self,
        arguments: Sequence[str],
        translate: Callable[[str], str] | None = None,
        output_file: Path | None = None,
        ok_statuses: Sequence[int] = (0,),
    ) -> int:
        argv = [self.checkout.settings.tofu_binary, *arguments]
        environment = {"TF_IN_AUTOMATION": "1", "TF_INPUT": "0", "CHECKPOINT_DISABLE": "1"}
        command = Command(argv, self.folder, _INSTALL_HINT, environment, translate, output_file)
        return self.execution.run(command, ok_statuses=ok_statuses)

    def initialise(self) -> None:
        lines: list[str] = []

        def keep(line: str) -> str:
            lines.append(line)
            return line

        try:
            self.run(["init", "-no-color"], keep)
        except JobEnded:
            # Not every time, since -reconfigure drops backend settings that were given by hand.
            if not any(_BACKEND_CHANGED in line for line in lines):
                raise
            self.execution.say("Using the new backend as it is. No state is copied to it.")
            self.run(["init", "-no-color", "-reconfigure"])

    def state_version(self) -> StateVersion:
        state_file = self.execution.scratch / "state"
        self.run(["state", "pull", "-no-color"], output_file=state_file)
        # Before the first apply there is no state, and nothing is printed.
        version = msgspec.json.decode(state_file.read_bytes().strip() or b"{}", type=_StateFile)
        state_file.unlink()
        return {"serial": version.serial, "lineage": version.lineage}


@dataclass
class _Report:
    """Reads `-json` output. Only its one-line messages are shown, never an attribute's value."""

    redact: Callable[[str], str]
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_COUNTS, 0))
    resources: list[dict[str, str]] = field(default_factory=list)

    @property
    def summary(self) -> Result:
        listed = sorted(self.resources, key=_destructive_first)
        return {
            "counts": self.counts,
            "destructive": count_destructive(listed),
            "resources": listed[:MOST_RESOURCES_NAMED],
        }

    def read(self, line: str) -> str:
        try:
            entry = json.loads(line)
        except ValueError:
            return "[a message too long to show]" if '":' in line else line
        if not isinstance(entry, dict):
            return line
        if entry.get("type") == "change_summary":
            self.counts = {name: entry["changes"].get(name, 0) for name in _COUNTS}
        if entry.get("type") == "planned_change":
            change = entry["change"]
            address = self.redact(change["resource"]["addr"])
            self.resources.append({"address": address, "action": change["action"]})
        detail = " ".join(entry.get("diagnostic", {}).get("detail", "").split())
        return f"{entry.get('@message', '')}{f' ({detail})' if detail else ''}"


def _destructive_first(change: dict[str, str]) -> tuple[bool, bool, str]:
    """So that a long plan cannot hide what it destroys. OpenTofu's own order varies."""
    return change["action"] not in DESTRUCTIVE, change["action"] != "delete", change["address"]


def _plan(tool: _Tool, execution: Execution) -> None:
    report, plan_file = _Report(execution.output.redactor.text), execution.scratch / "plan"
    arguments = ["plan", "-json", "-detailed-exitcode", _WAIT_FOR_LOCK, f"-out={plan_file}"]
    # A change of outputs alone gives this status with every count at zero.
    has_changes = tool.run(arguments, report.read, ok_statuses=(0, _HAS_CHANGES)) == _HAS_CHANGES
    execution.findings.result = {"has_changes": has_changes, **report.summary}
    if has_changes:
        if plan_file.stat().st_size > LARGEST_PLAN:
            raise JobEnded("The plan is larger than 64 MiB. Split the workspace.")
        execution.findings.plan = plan_file.read_bytes()


def _apply(tool: _Tool, execution: Execution, plan: SavedPlan) -> None:
    if execution.findings.state_version != plan.state_version:
        raise JobEnded("The state moved after the plan was made, so nothing was applied.")
    report, plan_file = _Report(execution.output.redactor.text), execution.scratch / "plan"
    plan_file.write_bytes(plan.content)
    # Unknown until it is read again: an apply that fails or is stopped may still have moved it.
    execution.findings.state_version = None
    tool.run(["apply", "-json", _WAIT_FOR_LOCK, str(plan_file)], report.read)
    execution.findings.result = report.summary
    with suppress(JobEnded):
        execution.findings.state_version = tool.state_version()
