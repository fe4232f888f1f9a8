"""Runs an Ansible playbook."""

import hashlib
import json
import os
import re
import shutil
from pathlib import Path

import yaml

from app.domain.jobs.action import Result
from app.domain.jobs.kinds.playbook import Playbook
from app.domain.jobs.states import JobEnded
from app.jobs.running.checkout import Checkout
from app.jobs.running.execution import Command, Execution

_USUAL_INVENTORIES = [
    stem + suffix for stem in ("inventory", "hosts") for suffix in ("", ".ini", ".yml", ".yaml")
]
_REQUIREMENTS = [
    f"{folder}requirements.{suffix}"
    for folder in ("", "roles/", "collections/")
    for suffix in ("yml", "yaml")
]
_INSTALL_HINT = "Install ansible-core."
_PLUGINS = Path(__file__).with_name("ansible_plugins")


def run_playbook(action: Playbook, execution: Execution, checkout: Checkout) -> None:
    folder = checkout.folder(execution)
    recap = execution.scratch / "recap.json"
    environment = {
        **_search_paths(execution, checkout, folder),
        # By default Ansible exits with 0 after finding no inventory, or not the hosts named.
        "ANSIBLE_HOST_PATTERN_MISMATCH": "error",
        "ANSIBLE_NOCOLOR": "1",
        "TOCSIN_RECAP": str(recap),
    }
    argv = ["ansible-playbook", action.playbook]
    if inventory := (checkout.code_source and checkout.code_source.inventory) or _usual_inventory(
        folder
    ):
        argv.append(f"--inventory={inventory}")
        environment["ANSIBLE_INVENTORY_UNPARSED_FAILED"] = "1"
    argv += [f"--limit={action.limit}"] if action.limit else []
    # Never --diff: it prints the contents of files, secrets included.
    argv += ["--check"] if action.check else []
    try:
        execution.run(Command(argv, folder, _INSTALL_HINT, environment))
    except JobEnded as ending:
        execution.findings.result = result = _result(recap)
        raise JobEnded(_describe_failed_hosts(result) or str(ending), ending.state) from None
    execution.findings.result = result = _result(recap)
    if not result["hosts"]:
        raise JobEnded("The playbook ran on no host. Check its inventory, hosts and limit.")


def _search_paths(execution: Execution, checkout: Checkout, folder: Path) -> dict[str, str]:
    """Tocsin's plugin and the project's requirements, added to where Ansible looks already."""
    dump = Command(["ansible-config", "dump", "--format=json"], folder, _INSTALL_HINT)
    settings = {one.get("name"): one.get("value") for one in json.loads(execution.capture(dump))}

    def search_first(own: Path, setting: str) -> str:
        return os.pathsep.join([str(own), *settings[setting]])

    paths = {"ANSIBLE_CALLBACK_PLUGINS": search_first(_PLUGINS, "DEFAULT_CALLBACK_PLUGIN_PATH")}
    if files := [name for name in _REQUIREMENTS if _lists_something(folder / name)]:
        installed = _requirements_folder(checkout, [folder / name for name in files])
        paths["ANSIBLE_ROLES_PATH"] = search_first(installed / "roles", "DEFAULT_ROLES_PATH")
        paths["ANSIBLE_COLLECTIONS_PATH"] = search_first(installed, "COLLECTIONS_PATHS")
    for name in files:
        # It installs in the first folder of each path, and skips what any of them has.
        execution.run(
            Command(["ansible-galaxy", "install", "-r", name], folder, _INSTALL_HINT, paths)
        )
    return paths


def _lists_something(requirements: Path) -> bool:
    try:
        return requirements.is_file() and bool(yaml.safe_load(requirements.read_bytes()))
    except yaml.YAMLError as error:
        raise JobEnded(f"{requirements.name} is not valid YAML: {error}") from None


def _requirements_folder(checkout: Checkout, files: list[Path]) -> Path:
    """A new folder whenever the files change, since ansible-galaxy never upgrades a role."""
    digest = hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:12]
    folder = checkout.kept_folder("requirements") / digest
    for outdated in set(folder.parent.iterdir()) - {folder}:
        shutil.rmtree(outdated)
    (folder / "roles").mkdir(parents=True, exist_ok=True)
    return folder


def _usual_inventory(folder: Path) -> str | None:
    settings = folder / "ansible.cfg"
    if settings.exists() and re.search(rb"(?m)^inventory\s*[=:]", settings.read_bytes()):
        return None
    return next((name for name in _USUAL_INVENTORIES if (folder / name).exists()), None)


def _result(recap: Path) -> Result:
    hosts = json.loads(recap.read_text()) if recap.exists() else {}
    return {
        "has_changes": any(counts["changed"] for counts in hosts.values()),
        "reached_every_host": bool(hosts) and not any(c["unreachable"] for c in hosts.values()),
        "hosts": hosts,
    }


def _describe_failed_hosts(result: Result) -> str:
    """Ansible's own last line names only the last host, which may not be one that failed."""
    parts = []
    for count, label in (("failures", "Failed on"), ("unreachable", "Could not reach")):
        if hosts := [host for host, counts in result["hosts"].items() if counts[count]]:
            parts.append(f"{label} {', '.join(hosts)[:400]}.")
    return " ".join(parts)
