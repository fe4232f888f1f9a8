"""Runs a Kubernetes operation in a process of its own, which a timeout or a cancel can stop."""

import json
import os
import sys

from app.domain.jobs.kinds.kubernetes import KubernetesOperation, KubernetesOperationSchema
from app.domain.jobs.states import JobEnded
from app.jobs.kubernetes import EXPLAINED_FAILURE
from app.jobs.running.checkout import Checkout
from app.jobs.running.execution import Command, Execution

# The worker's variables that say where its cluster is.
_CLUSTER_VARIABLES = ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT")


def run_kubernetes(action: KubernetesOperation, execution: Execution, checkout: Checkout) -> None:
    operation_file = execution.scratch / "operation.json"
    operation_file.write_text(json.dumps(KubernetesOperationSchema().dump(action)))
    inherited = {name: os.environ[name] for name in _CLUSTER_VARIABLES if name in os.environ}
    command = Command(
        [sys.executable, "-P", "-u", "-m", "app.jobs.kubernetes", str(operation_file)],
        execution.scratch,
        environment={**inherited, **execution.environment},
        shown_as=action.describe(),
        stops_its_helpers=False,
    )
    if execution.run(command, ok_statuses=(0, EXPLAINED_FAILURE)) == EXPLAINED_FAILURE:
        raise JobEnded(execution.output.last_line[:1000])
