"""How each kind of job is run. A runner raises JobEnded if the job fails."""

from collections.abc import Callable
from typing import Any

from app.domain.jobs.action import JobAction
from app.domain.jobs.kinds.http import HttpRequest
from app.domain.jobs.kinds.kubernetes import KubernetesOperation
from app.domain.jobs.kinds.playbook import Playbook
from app.domain.jobs.kinds.shell import Shell
from app.domain.jobs.kinds.tofu import Tofu
from app.domain.jobs.model import StateVersion
from app.jobs.runners.http import run_http
from app.jobs.runners.kubernetes import run_kubernetes
from app.jobs.runners.playbook import run_playbook
from app.jobs.runners.shell import run_shell
from app.jobs.runners.tofu import read_tofu_state_version, run_tofu
from app.jobs.running.checkout import Checkout
from app.jobs.running.execution import Execution

RUNNERS: dict[type[JobAction], Callable[[Any, Execution, Checkout], None]] = {
    Shell: run_shell,
    Tofu: run_tofu,
    Playbook: run_playbook,
    HttpRequest: run_http,
    KubernetesOperation: run_kubernetes,
}
# For each kind that applies a saved plan: how to read the version of the state that it changes.
STATE_READERS: dict[type[JobAction], Callable[[Execution, Checkout], StateVersion]] = {
    Tofu: read_tofu_state_version,
}
