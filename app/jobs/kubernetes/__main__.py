"""python -m app.jobs.kubernetes OPERATION_FILE"""

import json
import sys
from pathlib import Path

from app.domain.jobs.kinds.kubernetes import KubernetesOperationSchema
from app.jobs.kubernetes import EXPLAINED_FAILURE
from app.jobs.kubernetes.changes import delete_pod, restart, scale
from app.jobs.kubernetes.evidence import print_events, print_logs
from app.jobs.kubernetes.namespace import Failed, open_namespace

VERBS = {
    "events": print_events,
    "logs": print_logs,
    "restart": restart,
    "scale": scale,
    "delete-pod": delete_pod,
}


def main(operation_file: str) -> int:
    operation = KubernetesOperationSchema().load(json.loads(Path(operation_file).read_text()))
    try:
        VERBS[operation.verb](open_namespace(operation), operation)
    except Failed as failure:
        print(" ".join(str(failure).split()))
        return EXPLAINED_FAILURE
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
