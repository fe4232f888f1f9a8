"""Runs an Ansible playbook."""

import json
import re
from pathlib import Path
from typing import Any

from app.jobs.kinds.playbook import Playbook
from app.jobs.running.execution import Command, Execution
from app.jobs.running.site import Site
from app.jobs.states import JobEnded

_USUAL_INVENTORIES = [
    stem + suffix for stem in ("inventory", "hosts") for suffix in ("", ".ini", ".yml", ".yaml")
]
_PLUGINS = Path(__file__).with_name("ansible_plugins")


def run_playbook(action: Playbook, execution: Execution, site: Site) -> None:
    folder = site.folder(execution)
    recap = execution.scratch / "recap.json"
    # By default Ansible exits with 0 after finding no inventory, or not the hosts named.
    environment = {
        "ANSIBLE_HOST_PATTERN_MISMATCH": "error",
        "ANSIBLE_CALLBACK_PLUGINS": str(_PLUGINS),
        "ANSIBLE_NOCOLOR": "1",
        "TOCSIN_RECAP": str(recap),
    }
    argv = ["ansible-playbook", action.playbook]
    if inventory := (site.place and site.place.inventory) or _usual_inventory(folder):
        argv.append(f"--inventory={inventory}")
        environment["ANSIBLE_INVENTORY_UNPARSED_FAILED"] = "1"
    argv += [f"--limit={action.limit}"] if action.limit else []
    # Never --diff: it prints the contents of files, secrets included.
    argv += ["--check"] if action.check else []
    try:
        execution.run(Command(argv, folder, "Install ansible-core.", environment))
    except JobEnded as ending:
        execution.findings.result = result = _result(recap)
        raise JobEnded(_trouble(result) or str(ending), ending.state) from None
    execution.findings.result = result = _result(recap)
    if not result["hosts"]:
        raise JobEnded("The playbook ran on no host. Check its inventory, hosts and limit.")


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
