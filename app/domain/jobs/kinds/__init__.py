"""One module defines each kind of job. `app.jobs.runners` has its runner."""

from app.base.fields import ModelSchema, Variants
from app.domain.jobs.kinds.http import HttpRequestSchema
from app.domain.jobs.kinds.kubernetes import KubernetesOperationSchema
from app.domain.jobs.kinds.playbook import PlaybookSchema
from app.domain.jobs.kinds.shell import ShellSchema
from app.domain.jobs.kinds.tofu import APPLY, PLAN, TofuSchema

JOB_KINDS: dict[str, type[ModelSchema]] = {
    "shell": ShellSchema,
    PLAN: TofuSchema,
    APPLY: TofuSchema,
    "playbook": PlaybookSchema,
    "http": HttpRequestSchema,
    "kubernetes": KubernetesOperationSchema,
}
JOB_ACTIONS = Variants(JOB_KINDS)
