"""Configuring workspaces and Ansible projects."""

from app.access.roles import Permission
from app.base.egress.git_url import remote_of
from app.base.egress.policy import Refused
from app.base.egress.resolver import checked_addresses
from app.base.errors import Invalid
from app.domain.config import kinds
from app.domain.config.kinds import ConfigKind
from app.domain.jobs.code_sources import CodeSource
from app.resources.service import Resource
from app.store.runtime import Runtime


class CodeSources(Resource[CodeSource]):
    # Whoever chooses the files chooses what runs.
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


workspaces = CodeSources(kinds.WORKSPACE)
projects = CodeSources(kinds.PROJECT)
