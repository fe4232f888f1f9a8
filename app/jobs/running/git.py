"""Moves a git checkout to a commit, with its submodules, under the address policy.

A missing file changes what a plan does, so the job fails unless the checkout is complete.
"""

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from app.base.egress.git import guarded_settings, redirected_url, submodule_url
from app.base.egress.git_url import ascii_remote
from app.base.egress.policy import AddressPolicy, Refused
from app.base.egress.trust import trusted_certificates
from app.base.settings import Settings
from app.domain.jobs.action import first_few
from app.domain.jobs.states import JobEnded
from app.jobs.running.execution import Command, Execution
from app.jobs.running.known_hosts import host_key_name

MOST_REDIRECTS = 5
MOST_NESTED = 8

_SUBMODULE_MODE = "160000"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\n"
_LARGEST_LFS_POINTER = 1024
_LOCATION = re.compile(r"<= Recv header: location: *(\S+)", re.IGNORECASE)
# git-lfs and git's own fetching of submodules would connect outside the address policy.
_ENVIRONMENT = {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1"}
_NO_SUBMODULES = "--no-recurse-submodules"


@dataclass(frozen=True)
class _Tree:
    files: list[str]
    # Each submodule's commit, by its path.
    submodules: dict[str, str]


@dataclass(frozen=True)
class Fetcher:
    execution: Execution
    settings: Settings
    folder: Path
    # How many submodules deep it is.
    depth: int = 0

    def update(self, url: str, wanted: str) -> str:
        """Returns the commit."""
        try:
            self._update(url, wanted)
        except Refused as refusal:
            raise JobEnded(f"Cannot fetch from git: {refusal}") from None
        return self._read("rev-parse", "HEAD").strip()

    def resolve(self, url: str, ref: str) -> str:
        """The commit that the ref points to now. No files are checked out."""
        self._run("init", "--quiet", "--initial-branch=tocsin")
        try:
            self._fetch(url, ref)
        except Refused as refusal:
            raise JobEnded(f"Cannot fetch from git: {refusal}") from None
        return self._read("rev-parse", "FETCH_HEAD^{commit}").strip()

    def _update(self, url: str, wanted: str) -> None:
        self._run("init", "--quiet", "--initial-branch=tocsin")
        url = self._fetch(url, wanted)
        tree = self._tree("FETCH_HEAD")
        if (self.folder / ".gitmodules").exists():
            for path in self._tree("HEAD").submodules.keys() - tree.submodules.keys():
                self._inside(path)._remove_tracked_files()
        self._run("checkout", "--quiet", "--force", _NO_SUBMODULES, "--detach", "FETCH_HEAD")
        if pointers := [path for path in tree.files if _is_lfs_pointer(self.folder / path)]:
            raise JobEnded(
                f"Tocsin does not fetch files from Git LFS: {first_few(pointers)}."
                " Commit them to git itself, or give the path of a checkout that has them."
            )
        if tree.submodules:
            self._update_submodules(url, tree.submodules)

    def _update_submodules(self, url: str, commits: Mapping[str, str]) -> None:
        if self.depth == MOST_NESTED:
            raise JobEnded(f"Submodules are nested more than {MOST_NESTED} deep.")
        urls = self._submodule_urls()
        for path, commit in commits.items():
            if not urls.get(path):
                raise JobEnded(f"The submodule {path} has no URL in .gitmodules.")
            try:
                self._inside(path)._update(submodule_url(url, urls[path]), commit)
            except Refused as refusal:
                raise JobEnded(f"Cannot fetch the submodule {path}: {refusal}") from None
            except JobEnded as ending:
                raise JobEnded(f"In the submodule {path}: {ending}", ending.state) from None

    def _submodule_urls(self) -> dict[str, str]:
        if not (self.folder / ".gitmodules").exists():
            return {}
        listed = self._read("config", "--file=.gitmodules", "--null", "--list")
        settings = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
        return {
            path: settings.get(f"{name.removesuffix('.path')}.url", "")
            for name, path in settings.items()
            if name.endswith(".path")
        }

    def _remove_tracked_files(self) -> None:
        """Untracked files stay, as in any checkout: one may be a state."""
        if not (self.folder / ".git" / "index").exists():
            return
        tree = self._tree("HEAD")
        for path in tree.submodules:
            self._inside(path)._remove_tracked_files()
        for path in tree.files:
            (self.folder / path).unlink(missing_ok=True)
        shutil.rmtree(self.folder / ".git")

    def _fetch(self, url: str, wanted: str) -> str:
        """Returns the URL that answered. git itself would follow a redirect to any address."""
        trace = self.execution.scratch / "trace"
        tracing = {"GIT_TRACE_CURL": str(trace), "GIT_TRACE_CURL_NO_DATA": "1"}
        for _ in range(MOST_REDIRECTS + 1):
            trace.write_bytes(b"")
            fetch = self._command("fetch", "--quiet", "--no-tags", _NO_SUBMODULES, "origin", wanted)
            environment = {**_ENVIRONMENT, **tracing, **self._remote_environment(url)}
            try:
                self.execution.run(replace(fetch, environment=environment))
                return url
            except JobEnded:
                if not (location := _LOCATION.search(trace.read_text(errors="replace"))):
                    raise
            url = redirected_url(url, location[1])
            self.execution.say("Following the server's redirect.")
        raise Refused("The server redirects too many times.")

    def _remote_environment(self, url: str) -> dict[str, str]:
        policy = AddressPolicy.from_settings(self.settings)
        settings = guarded_settings(url, policy, partial(host_key_name, self.execution, url))
        authorities = self.execution.scratch / "authorities.pem"
        authorities.write_bytes(trusted_certificates(self.settings.ca_bundle))
        settings |= dict.fromkeys(("http.sslCAInfo", "http.proxySSLCAInfo"), str(authorities))
        # In the environment, so that the URL is neither on a command line nor on disk.
        settings["remote.origin.url"] = ascii_remote(url)
        environment = {"GIT_CONFIG_COUNT": str(len(settings))}
        for number, (name, value) in enumerate(settings.items()):
            environment |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        return environment

    def _tree(self, commit: str) -> _Tree:
        tree = _Tree([], {})
        for entry in filter(None, self._read("ls-tree", "-r", "-z", commit).split("\0")):
            details, _, path = entry.partition("\t")
            mode, _, object_id = details.split()
            if mode == _SUBMODULE_MODE:
                tree.submodules[path] = object_id
            else:
                tree.files.append(path)
        return tree

    def _inside(self, path: str) -> "Fetcher":
        return replace(self, folder=self.folder / path, depth=self.depth + 1)

    def _run(self, *arguments: str) -> None:
        self.execution.run(self._command(*arguments))

    def _read(self, *arguments: str) -> str:
        return self.execution.capture(self._command(*arguments))

    def _command(self, *arguments: str) -> Command:
        return Command(["git", *arguments], self.folder, "Install git.", _ENVIRONMENT)


def _is_lfs_pointer(file: Path) -> bool:
    is_small = file.is_file() and file.stat().st_size < _LARGEST_LFS_POINTER
    return is_small and file.read_bytes().startswith(_LFS_POINTER)
