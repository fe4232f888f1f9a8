"""An Ansible playbook, run for real or as a check."""

import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from marshmallow import ValidationError, fields, validate

from app.fields import Choice, Name, Text, doc
from app.jobs.action import JobAction, JobActionSchema, Target, read_target
from app.jobs.places import PROJECT, stays_inside
from app.jobs.running.execution import Command, Execution
from app.jobs.running.site import Site
from app.jobs.states import JobEnded

_USUAL_INVENTORIES = [
    stem + suffix for stem in ("inventory", "hosts") for suffix in ("", ".ini", ".yml", ".yaml")
]
_PLUGINS = Path(__file__).with_name("ansible_plugins")


@dataclass(frozen=True, kw_only=True)
class Playbook(JobAction):
    project: str
    playbook: str
    limit: str | None = None
    check: bool = False

    @property
    def key(self) -> str:
        return f"playbook:{self.project}/{Path(self.playbook)}"

    @property
    def place(self) -> tuple[str, str]:
        return PROJECT, self.project

    def describe(self) -> str:
        verb = "check" if self.check else "run"
        return f"{verb} {self.playbook} of {self.project} on {self.limit or 'all its hosts'}"

    def aimed_at(self, target: Target) -> Self:
        return replace(self, limit=read_target(target, "limit", _limit_field()))

    def check_complete(self, *, is_for_rule: bool) -> None:
        if is_for_rule and self.limit is None:
            raise ValidationError('A rule must say which hosts: give a limit, even if it is "all".')

    def run(self, execution: Execution, site: Site) -> None:
        folder = site.folder(execution)
        recap = execution.scratch / "recap.json"
        # By default Ansible exits with 0 after finding no inventory, or not the hosts named.
        environment = {
            "ANSIBLE_HOST_PATTERN_MISMATCH": "error",
            "ANSIBLE_CALLBACK_PLUGINS": str(_PLUGINS),
            "ANSIBLE_NOCOLOR": "1",
            "TOCSIN_RECAP": str(recap),
        }
        argv = ["ansible-playbook", self.playbook]
        if inventory := (site.place and site.place.inventory) or _usual_inventory(folder):
            argv.append(f"--inventory={inventory}")
            environment["ANSIBLE_INVENTORY_UNPARSED_FAILED"] = "1"
        argv += [f"--limit={self.limit}"] if self.limit else []
        # Never --diff: it prints the contents of files, secrets included.
        argv += ["--check"] if self.check else []
        try:
            execution.run(Command(argv, folder, "Install ansible-core.", environment))
        except JobEnded as ending:
            execution.findings.result = result = _result(recap)
            raise JobEnded(_trouble(result) or str(ending), ending.state) from None
        execution.findings.result = result = _result(recap)
        if not result["hosts"]:
            raise JobEnded("The playbook ran on no host. Check its inventory, hosts and limit.")


def _limit_field() -> Text:
    # A pattern that starts with @ would be read as a file's name.
    pattern = validate.Regexp(
        r"^[\w*!&~][^@\s{}]*\Z", error="Give a host pattern such as web or web:!web-3."
    )
    return Text(load_default=None, validate=pattern, metadata=doc("Ansible's --limit."))


class PlaybookSchema(JobActionSchema):
    model = Playbook
    kind = Choice(["playbook"], required=True)
    project = Name(required=True)
    playbook = Text(255, required=True, validate=[validate.Length(min=1), stays_inside])
    limit = _limit_field()
    check = fields.Boolean(load_default=False, metadata=doc("Change nothing, and report drift."))


def _usual_inventory(folder: Path) -> str | None:
    settings = folder / "ansible.cfg"
    if settings.exists() and re.search(rb"(?m)^inventory\s*[=:]", settings.read_bytes()):
        return None
    return next((name for name in _USUAL_INVENTORIES if (folder / name).exists()), None)


def _result(recap: Path) -> dict[str, Any]:
    hosts = json.loads(recap.read_text()) if recap.exists() else {}
    return {
        "has_changes": any(counts["changed"] for counts in hosts.values()),
        "reached_every_host": bool(hosts) and not any(c["unreachable"] for c in hosts.values()),
        "hosts": hosts,
    }


def _trouble(result: dict[str, Any]) -> str:
    """Which hosts let the run down. Ansible's own last line is only the last host's recap."""
    parts = []
    for count, label in (("failures", "Failed on"), ("unreachable", "Could not reach")):
        if hosts := [host for host, counts in result["hosts"].items() if counts[count]]:
            parts.append(f"{label} {', '.join(hosts)[:400]}.")
    return " ".join(parts)
