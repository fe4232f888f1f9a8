"""The verbs that change something. Each ends when the cluster has accepted the change."""

from datetime import UTC, datetime

from app.domain.jobs.kinds.kubernetes import KubernetesOperation
from app.jobs.kubernetes.namespace import Failed, Namespace

# The annotation that `kubectl rollout restart` sets.
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"


def restart(namespace: Namespace, operation: KubernetesOperation) -> None:
    target = operation.object
    spec = namespace.get(target)["spec"]
    # In both cases the cluster would accept the change and replace no pod.
    if spec.get("paused"):
        raise Failed(f"{target} is paused, so it cannot restart. Resume it first.")
    if spec.get("updateStrategy", {}).get("type") == "OnDelete":
        raise Failed(f"{target} has the update strategy OnDelete. Use delete-pod to restart it.")
    metadata = {"annotations": {RESTARTED_AT: datetime.now(UTC).isoformat()}}
    namespace.request("PATCH", target, patch={"spec": {"template": {"metadata": metadata}}})
    print(f"The cluster accepted the restart of {target}.")


def scale(namespace: Namespace, operation: KubernetesOperation) -> None:
    target = f"{operation.object}/scale"
    before = namespace.get(target)["spec"].get("replicas", 0)
    namespace.request("PATCH", target, patch={"spec": {"replicas": operation.replicas}})
    print(f"Set the replicas of {operation.object} from {before} to {operation.replicas}.")


def delete_pod(namespace: Namespace, operation: KubernetesOperation) -> None:
    namespace.request("DELETE", operation.object)
    print(f"The cluster accepted the deletion of {operation.object}.")
