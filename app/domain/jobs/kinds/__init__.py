"""One module defines each kind of job. `app.jobs.runners` has its runner."""

from app.fields import ModelSchema, Variants
from app.jobs.kinds.playbook import PlaybookSchema
from app.jobs.kinds.shell import ShellSchema
from app.jobs.kinds.tofu import APPLY, PLAN, TofuSchema

JOB_KINDS: dict[str, type[ModelSchema]] = {
    "shell": ShellSchema,
    PLAN: TofuSchema,
    APPLY: TofuSchema,
    "playbook": PlaybookSchema,
}
JOB_ACTIONS = Variants(JOB_KINDS)
