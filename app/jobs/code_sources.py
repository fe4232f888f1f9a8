"""Configuring workspaces and Ansible projects."""

from sqlalchemy import select

from app.access.roles import Permission
from app.base.egress.git_url import remote_of
from app.base.egress.policy import Refused
from app.base.egress.resolver import checked_addresses
from app.base.errors import Invalid
from app.domain.config import kinds
from app.domain.config.kinds import ConfigKind
from app.domain.config.snapshot import Config
from app.domain.jobs.code_sources import CodeSource
from app.domain.jobs.states import UNSTARTED
from app.jobs.rows import code_source_of
from app.pipeline.cancelled_jobs import cancel_unstarted
from app.resources.service import Resource
from app.store.runtime import Runtime, UnitOfWork
from app.store.tables.jobs import jobs


class CodeSources(Resource[CodeSource]):
    # Whoever can change the files that a job uses can run any command.
    permission = Permission.EXECUTE

    def __init__(self, kind: ConfigKind) -> None:
        self.kind = kind

    def validate_destination(self, runtime: Runtime, item: CodeSource) -> None:
        url = item.git and (item.git.url or runtime.secrets.get(str(item.git.url_ref)))
        try:
            if url and (destination := remote_of(url).destination):
                checked_addresses(destination, runtime.policy)
        except Refused as refusal:
            raise Invalid("git.url", str(refusal)) from None

    def saved(self, work: UnitOfWork, item: CodeSource) -> None:
        self._cancel_outdated_jobs(work, item.name, item)

    def removing(self, work: UnitOfWork, config: Config, item: CodeSource) -> None:
        self._cancel_outdated_jobs(work, item.name, None)

    def _cancel_outdated_jobs(self, work: UnitOfWork, name: str, new: CodeSource | None) -> None:
        unstarted = work.execute(select(jobs).where(jobs.c.state.in_(UNSTARTED))).all()
        outdated = [
            job.id
            for job in unstarted
            if job.action.get(self.kind.name) == name and code_source_of(work, job) != new
        ]
        if outdated:
            change = "deleted" if new is None else "changed"
            cancel_unstarted(work, outdated, f"its {self.kind.name} was {change}")


workspaces = CodeSources(kinds.WORKSPACE)
projects = CodeSources(kinds.PROJECT)
