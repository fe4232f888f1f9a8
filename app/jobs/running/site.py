"""Gets a workspace's or project's files ready, from a folder or from git."""

import fcntl
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from app.egress.git import guarded_settings
from app.egress.policy import AddressPolicy, Refused
from app.egress.trust import trusted_certificates
from app.jobs.places import Git, Place
from app.jobs.running.execution import Command, Execution
from app.jobs.states import JobEnded
from app.secrets import Secrets
from app.settings import Settings


@dataclass(frozen=True)
class SavedPlan:
    content: bytes
    commit: str | None
    state_version: dict[str, Any]


@dataclass(frozen=True)
class Site:
    """What an action needs besides its own fields."""

    settings: Settings
    secrets: Secrets
    # Jobs with one key never overlap, so each key has a checkout of its own.
    key: str
    place: Place | None
    saved_plan: SavedPlan | None = None

    def folder(self, execution: Execution, *, refresh: bool = True) -> Path:
        """The place's folder. A git checkout is first moved to its ref, or to the plan's commit."""
        assert self.place is not None
        if self.place.git is None:
            return Path(str(self.place.path))
        # Kept between jobs, with its untracked files: they may be all there is of a state.
        digest = hashlib.sha256(self.key.encode()).hexdigest()[:12]
        checkout = self.settings.jobs_dir / "checkouts" / f"{self.place.name}-{digest}"
        checkout.mkdir(mode=0o700, parents=True, exist_ok=True)
        with checkout.with_name(checkout.name + ".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if refresh or not (checkout / ".git" / "index").exists():
                self._update(execution, checkout, self.place.git)
        return checkout / self.place.git.directory

    def _update(self, execution: Execution, checkout: Path, git: Git) -> None:
        environment = self._git_environment(execution, git)

        def run(arguments: Sequence[str], output_file: Path | None = None) -> None:
            argv = ["git", *arguments]
            execution.run(Command(argv, checkout, "Install git.", environment, None, output_file))

        wanted = (self.saved_plan and self.saved_plan.commit) or git.ref
        commit_file = execution.scratch / "commit"
        run(["init", "--quiet", "--initial-branch=tocsin"])
        run(["fetch", "--quiet", "--no-tags", "origin", wanted])
        run(["checkout", "--quiet", "--force", "--detach", "FETCH_HEAD"])
        run(["rev-parse", "HEAD"], commit_file)
        execution.findings.commit = commit_file.read_text().strip()

    def _git_environment(self, execution: Execution, git: Git) -> dict[str, str]:
        url = git.url or self.secrets.get(str(git.url_ref))
        if url is None:
            raise JobEnded(f"The secret {git.url_ref} is not set on the job worker.")
        try:
            settings = guarded_settings(url, AddressPolicy(self.settings.egress_allow))
        except Refused as refusal:
            raise JobEnded(f"Cannot fetch from git: {refusal}") from None
        authorities = execution.scratch / "authorities.pem"
        authorities.write_bytes(trusted_certificates(self.settings.ca_bundle))
        # In the environment, so that the URL is neither on a command line nor on disk.
        settings |= {"remote.origin.url": url, "http.sslCAInfo": str(authorities)}
        environment = {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_COUNT": str(len(settings))}
        for number, (name, value) in enumerate(settings.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        return environment
