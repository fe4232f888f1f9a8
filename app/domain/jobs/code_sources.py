"""Where a job's files are: an OpenTofu workspace or an Ansible project."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Annotated, Any

from marshmallow import ValidationError, fields, validate, validates_schema

from app.base.egress.git_url import remote_of
from app.base.egress.policy import Refused
from app.base.fields import ModelSchema, Name, Text, doc
from app.base.secret_fields import JobSecretRef
from app.domain.jobs.environment import HasEnvironment

WORKSPACE, PROJECT = "workspace", "project"


def stays_inside(path: str) -> None:
    parts = PurePosixPath(path)
    if parts.is_absolute() or ".." in parts.parts or path.startswith("-"):
        raise ValidationError("Give a relative path that stays inside the folder.")


def _is_absolute(path: str) -> None:
    if not path.startswith("/"):
        raise ValidationError("Give the folder's full path on the job worker.")


@dataclass(frozen=True)
class Git:
    url: Annotated[
        str | None, Text(2048, metadata=doc("https, ssh or file. Give this or url_ref."))
    ] = None
    url_ref: Annotated[
        str | None, JobSecretRef("The secret that holds the URL, when it carries credentials.")
    ] = None
    ref: Annotated[
        str,
        Text(
            255,
            validate=validate.Regexp(r"^\w[\w./-]*\Z", error="Give a branch, a tag or a commit."),
        ),
    ] = "HEAD"
    directory: Annotated[str, Text(validate=stays_inside)] = "."


class GitSchema(ModelSchema):
    model = Git

    @validates_schema
    def _has_one_url(self, git: dict[str, Any], **_: Any) -> None:
        if (git["url"] is None) == (git["url_ref"] is None):
            raise ValidationError("Give either url or url_ref.", "url")
        try:
            if git["url"] is not None and remote_of(git["url"]).has_credentials:
                raise ValidationError("A URL with credentials is a secret. Use url_ref.", "url")
        except Refused as refusal:
            raise ValidationError(str(refusal), "url") from None


@dataclass(frozen=True, kw_only=True)
class CodeSource(HasEnvironment):
    name: Annotated[str, Name()]
    path: Annotated[
        str | None,
        Text(validate=_is_absolute, metadata=doc("A folder on the job worker. Give this or git.")),
    ] = None
    git: Annotated[Git | None, fields.Nested(GitSchema)] = None
    # Only an Ansible project can set it.
    inventory: str | None = None

    def describe(self) -> str:
        git, inventory = self.git, f", with inventory {self.inventory}" if self.inventory else ""
        if git is None:
            return f"{self.path}{inventory}"
        repository = git.url or f"the repository in {git.url_ref}"
        folder = "" if git.directory == "." else f"{git.directory} in "
        return f"{folder}{repository} at {git.ref}{inventory}"


@dataclass(frozen=True, kw_only=True)
class Project(CodeSource):
    inventory: Annotated[
        str | None,
        Text(
            metadata=doc("By default ansible.cfg decides, or else a file named inventory or hosts.")
        ),
    ] = None


class WorkspaceSchema(ModelSchema):
    model = CodeSource

    @validates_schema
    def _has_path_or_git(self, source: dict[str, Any], **_: Any) -> None:
        if (source["path"] is None) == (source["git"] is None):
            raise ValidationError("Give either path or git.", "path")


class ProjectSchema(WorkspaceSchema):
    model = Project
