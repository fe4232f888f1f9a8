"""Gets a workspace's or project's files ready, from a folder or from git."""

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from app.base.secrets import Secrets
from app.base.settings import Settings
from app.domain.jobs.code_sources import CodeSource, Git
from app.domain.jobs.model import StateVersion
from app.domain.jobs.states import JobEnded
from app.jobs.running.execution import Execution
from app.jobs.running.git import Fetcher


@dataclass(frozen=True)
class SavedPlan:
    content: bytes
    state_version: StateVersion


@dataclass(frozen=True)
class Checkout:
    """What an action needs besides its own fields."""

    settings: Settings
    secrets: Secrets
    # Jobs with one key never overlap, so each key has a checkout of its own.
    key: str
    code_source: CodeSource | None
    saved_plan: SavedPlan | None = None
    # The commit that was approved. Without one, the job runs the latest commit of the ref.
    commit: str | None = None

    def folder(self, execution: Execution, *, refresh: bool = True) -> Path:
        """The folder to run in. A git checkout is first moved to the commit to run."""
        assert self.code_source is not None
        if self.code_source.git is None:
            return Path(str(self.code_source.path))
        # Kept between jobs, with its untracked files: one may be the only copy of a state.
        checkout = self.kept_folder("checkouts")
        with _locked(checkout):
            if refresh or not (checkout / ".git" / "index").exists():
                wanted = self.commit or self.code_source.git.ref
                fetcher = Fetcher(execution, self.settings, checkout)
                execution.findings.commit = fetcher.update(
                    self._url_of(self.code_source.git), wanted
                )
        return checkout / self.code_source.git.directory

    def latest_commit(self, execution: Execution) -> str:
        assert self.code_source is not None and self.code_source.git is not None
        # Not in the checkout, which a running job may be using.
        folder, git = self.kept_folder("commits"), self.code_source.git
        with _locked(folder):
            return Fetcher(execution, self.settings, folder).resolve(self._url_of(git), git.ref)

    def kept_folder(self, purpose: str) -> Path:
        """A folder that only jobs with this key use, and that is kept between them."""
        assert self.code_source is not None
        digest = hashlib.sha256(self.key.encode()).hexdigest()[:12]
        folder = self.settings.jobs_dir / purpose / f"{self.code_source.name}-{digest}"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder

    def _url_of(self, git: Git) -> str:
        url = git.url or self.secrets.get(str(git.url_ref))
        if url is None:
            raise JobEnded(f"The secret {git.url_ref} is not set on the job worker.")
        return url


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with folder.with_name(folder.name + ".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
