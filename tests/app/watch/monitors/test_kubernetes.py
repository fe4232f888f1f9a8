"""Against a real API server. The tests write the statuses that controllers and kubelets would."""

import pytest

from app.watch.monitors.platform import kubernetes
from tests.support.kubernetes import running_cluster
from tests.support.waiting import free_port

CORE = "/api/v1/namespaces/default"
APPS = "/apis/apps/v1/namespaces/default"
SNAPSHOTS = "/apis/snapshot.storage.k8s.io/v1/namespaces/default/volumesnapshots"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
POD = {"containers": [{"name": "app", "image": "app"}]}

# What the docs say that Tocsin needs.
READABLE = {
    "": ["nodes", "pods", "persistentvolumeclaims"],
    "apps": ["deployments", "statefulsets", "daemonsets"],
    "snapshot.storage.k8s.io": ["volumesnapshots"],
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as running:
        for account in ("default", "tocsin"):
            running.create(f"{CORE}/serviceaccounts", account)
        rules = [{"apiGroups": [g], "resources": r, "verbs": ["list"]} for g, r in READABLE.items()]
        running.create(f"{RBAC}/clusterroles", "tocsin", rules=rules)
        running.create(
            f"{RBAC}/clusterrolebindings",
            "tocsin",
            roleRef={"kind": "ClusterRole", "name": "tocsin"},
            subjects=[{"kind": "ServiceAccount", "name": "tocsin", "namespace": "default"}],
        )
        yield running


@pytest.fixture(autouse=True)
def sign_in(world, cluster, tmp_path):
    def as_account(account):
        issued = cluster.call("POST", f"{CORE}/serviceaccounts/{account}/token", {"spec": {}})
        (tmp_path / "token").write_text(issued["status"]["token"])

    as_account("tocsin")
    world.restart(
        platform="kubernetes",
        platform_url=cluster.url,
        platform_ca_file=cluster.ca_file,
        platform_token_file=tmp_path / "token",
    )
    return as_account


def settled(world, monitor):
    world.evaluate(monitor)
    return world.evaluate(monitor, "10m")


def test_a_node_goes_offline_and_stays_so_while_the_api_cannot_be_read(
    world, cluster, sign_in, monkeypatch
):
    def set_ready(name, status):
        ready = {"type": "Ready", "status": status, "message": "Kubelet stopped posting"}
        cluster.set_status(f"/api/v1/nodes/{name}", conditions=[ready])

    monkeypatch.setattr(kubernetes, "PAGE_SIZE", 1)
    for name, status in (("node-1", "True"), ("node-2", "Unknown")):
        cluster.create("/api/v1/nodes", name)
        set_ready(name, status)
    assert settled(world, "member-offline") == ["node-2"]

    set_ready("node-2", "True")
    sign_in("default")
    assert settled(world, "platform-unreachable") == ["platform"]
    assert world.evaluate("member-offline") == ["node-2"]
    assert "HTTP 403" in world.get("/monitors/member-offline")["source_detail"]

    sign_in("tocsin")
    assert settled(world, "platform-unreachable") == world.evaluate("member-offline") == []


def test_an_api_that_is_gone_is_unreachable(world):
    world.restart(platform_url=f"https://127.0.0.1:{free_port()}")

    assert settled(world, "platform-unreachable") == ["platform"]


def test_replicas_are_unhealthy_before_the_application_is_degraded(world, cluster):
    labels = {"app": "shop"}
    template = {"metadata": {"labels": labels}, "spec": POD}
    spec = {"replicas": 4, "selector": {"matchLabels": labels}, "template": template}
    cluster.create(f"{APPS}/deployments", "shop", spec=spec)

    def with_ready(count):
        cluster.set_status(f"{APPS}/deployments/shop", replicas=4, readyReplicas=count)
        return settled(world, "replicas-unhealthy"), world.evaluate("application-degraded")

    shop = ["deployment default/shop"]
    assert [with_ready(count) for count in (3, 1, 4)] == [(shop, []), (shop, shop), ([], [])]


def test_only_recent_restarts_count(world, cluster):
    def restarted(count):
        container = {"name": "app", "image": "app", "imageID": "", "restartCount": count}
        cluster.set_status(f"{CORE}/pods/web", containerStatuses=[container])
        return world.evaluate("restarts-repeating", "1m")

    cluster.create(f"{CORE}/pods", "web", spec=POD)

    assert [restarted(count) for count in (50, 52, 53)] == [[], [], ["default/web"]]
    assert world.evaluate("restarts-repeating", "1h") == []


def test_a_volumes_backup_is_overdue_then_fails_then_works(world, cluster):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    expected = {"annotations": {"tocsin/backup-every": "2h"}}
    cluster.create(f"{CORE}/persistentvolumeclaims", "data", expected, spec=claim)
    began = world.now
    assert world.evaluate("volume-backup-overdue", "4h") == ["default/data"]

    cluster.define("snapshot.storage.k8s.io", "v1", "VolumeSnapshot")
    take_snapshot(cluster, "a", error={"message": "the pool is full"})
    assert settled(world, "volume-backup-failed") == ["default/data"]

    take_snapshot(cluster, "b", readyToUse=True)
    assert settled(world, "volume-backup-failed") == []
    # The API server stamps a snapshot with the real time.
    world.set_clock(began)
    assert world.evaluate("volume-backup-overdue", "1h") == []


def take_snapshot(cluster, name, **status):
    kind = {"apiVersion": "snapshot.storage.k8s.io/v1", "kind": "VolumeSnapshot"}
    spec = {"source": {"persistentVolumeClaimName": "data"}}
    cluster.create(SNAPSHOTS, name, **kind, spec=spec, status=status)
