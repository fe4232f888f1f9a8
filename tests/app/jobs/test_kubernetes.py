"""Against a real API server, with the account and the roles that the chart installs."""

import json
import re
import subprocess
import sys
import threading

import pytest
import yaml
from kubernetes.config import incluster_config
from marshmallow import ValidationError

from app.domain.jobs.kinds import JOB_ACTIONS
from app.domain.jobs.kinds.kubernetes import TYPES_OF_VERB
from app.domain.runbooks.steps import StepField
from app.jobs.kubernetes.changes import RESTARTED_AT
from app.jobs.kubernetes.namespace import Failed, open_namespace
from tests.support.chart import CHART, helm, rendered
from tests.support.kubernetes import running_cluster

POD = {"containers": [{"name": "proxy", "image": "proxy"}, {"name": "app", "image": "app"}]}


def access(verbs, namespaces=("shop",)):
    account = {"enabled": True, "namespaces": list(namespaces), "verbs": list(verbs)}
    return {"workers": {"jobs": {"serviceAccount": account}}}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """For each verb, the account `tocsin-VERB-jobs` has it alone. `tocsin-all-jobs` has all."""
    with running_cluster(tmp_path_factory.mktemp("cluster")) as running:
        for namespace in ("shop", "bank"):
            running.create("/api/v1/namespaces", namespace)
            running.create(f"/api/v1/namespaces/{namespace}/serviceaccounts", "default")
        for name, verbs in {"all": TYPES_OF_VERB, **{v: [v] for v in TYPES_OF_VERB}}.items():
            options = ["--kube-version=1.34", "--namespace=default"]
            options.append("--show-only=templates/job-access.yaml")
            text = helm("template", f"tocsin-{name}", CHART, *options, values=access(verbs)).stdout
            for resource in yaml.safe_load_all(text):
                group = "api" if resource["apiVersion"] == "v1" else "apis"
                namespace = resource["metadata"].get("namespace", "default")
                plural = f"{resource['kind'].lower()}s"
                path = f"/{group}/{resource['apiVersion']}/namespaces/{namespace}/{plural}"
                running.call("POST", path, resource)
        yield running


def token_of(cluster, account):
    path = f"/api/v1/namespaces/default/serviceaccounts/tocsin-{account}-jobs/token"
    return cluster.call("POST", path, {"spec": {}})["status"]["token"]


def write_kubeconfig(path, server, ca_file, token):
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [
            {"name": "test", "cluster": {"server": server, "certificate-authority": str(ca_file)}}
        ],
        "users": [{"name": "test", "user": {"token": token}}],
    }
    path.write_text(json.dumps(config))
    return str(path)


@pytest.fixture
def kubeconfig_of(cluster, tmp_path):
    return lambda account: write_kubeconfig(
        tmp_path / account, cluster.url, cluster.ca_file, token_of(cluster, account)
    )


@pytest.fixture
def run(world, kubeconfig_of):
    """Runs a job, by default with an account that has only its verb."""

    def run(verb, target, account=None, **more):
        fields = {"kubeconfig": kubeconfig_of(account or verb), **more}
        job_id = world.start_job(operation(verb, target, **fields))
        world.run_jobs()
        return {**world.job(job_id), "output": world.job_output(job_id)}

    return run


def operation(verb, target, **more):
    return {"kind": "kubernetes", "verb": verb, "namespace": "shop", "object": target, **more}


def deploy(cluster, name, namespace="shop", **more):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": POD}
    spec = {"selector": {"matchLabels": labels}, "template": template, **more}
    cluster.create(f"/apis/apps/v1/namespaces/{namespace}/deployments", name, spec=spec)


def spec_of(cluster, name, namespace="shop"):
    return cluster.call("GET", f"/apis/apps/v1/namespaces/{namespace}/deployments/{name}")["spec"]


def was_restarted(cluster, name, namespace="shop"):
    metadata = spec_of(cluster, name, namespace)["template"]["metadata"]
    return RESTARTED_AT in metadata.get("annotations", {})


def add_pod(cluster, name, app, namespace="shop", **more):
    path = f"/api/v1/namespaces/{namespace}/pods"
    cluster.create(path, name, {"labels": {"app": app}}, spec={**POD, **more})


def add_event(cluster, kind, name, message, namespace="shop", minute=0):
    cluster.create(
        f"/api/v1/namespaces/{namespace}/events",
        f"{name}.{minute}",
        involvedObject={"kind": kind, "name": name, "namespace": namespace},
        type="Warning",
        reason="BackOff",
        message=message,
        lastTimestamp=f"2024-01-09T03:{minute:02}:00Z",
    )


def test_restart(cluster, run, tmp_path):
    deploy(cluster, "api")
    deploy(cluster, "paused", paused=True)

    assert run("restart", "deployment/api")["output"] == (
        f"restart deployment/api in namespace shop, kubeconfig {tmp_path}/restart\n"
        "The cluster accepted the restart of deployment/api.\n"
    )
    assert was_restarted(cluster, "api")
    assert "is paused" in run("restart", "deployment/paused")["error"]
    assert not was_restarted(cluster, "paused")


def test_scale_even_to_zero(cluster, run):
    deploy(cluster, "batch", replicas=3)

    assert "from 3 to 0" in run("scale", "deployment/batch", replicas=0)["output"]
    assert spec_of(cluster, "batch")["replicas"] == 0


def test_delete_a_pod(cluster, run):
    add_pod(cluster, "stuck-0", "stuck")

    assert run("delete-pod", "pod/stuck-0")["state"] == "succeeded"
    assert run("delete-pod", "pod/stuck-0")["error"] == (
        "Not found: there is no pod/stuck-0 in namespace shop."
    )


def test_events_are_the_newest_of_the_deployment_and_its_pods(cluster, run):
    deploy(cluster, "mail")
    add_pod(cluster, "mail-1", "mail")
    add_event(cluster, "Deployment", "mail", "too old", minute=1)
    add_event(cluster, "Pod", "mail-1", "it crashed", minute=2)
    add_event(cluster, "Deployment", "mail", "no progress", minute=3)
    add_event(cluster, "Pod", "mail-relay-1", "about another", minute=4)

    assert run("events", "deployment/mail", lines=2)["output"].splitlines()[1:] == [
        "2024-01-09 03:02:00 UTC Warning BackOff pod/mail-1: it crashed",
        "2024-01-09 03:03:00 UTC Warning BackOff deployment/mail: no progress",
    ]


def test_logs_are_those_of_the_container_that_crashes(cluster, run, receiver):
    # The receiver stands in for the node's kubelet.
    receiver.answer = lambda _: (200, {}, b"out of memory\n")
    status = {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": receiver.port}},
    }
    cluster.create("/api/v1/nodes", "node-1", status=status)
    deploy(cluster, "search")
    for pod, crashes in (("search-1", 0), ("search-2", 7), ("search-3", 0)):
        add_pod(cluster, pod, "search", nodeName="node-1")
        statuses = [
            {"name": name, "ready": not count, "restartCount": count, "image": name, "imageID": ""}
            for name, count in (("proxy", 0), ("app", crashes))
        ]
        cluster.set_status(f"/api/v1/namespaces/shop/pods/{pod}", containerStatuses=statuses)

    job = run("logs", "deployment/search", previous=True, lines=20)

    assert job["output"].endswith("pod/search-2, container app:\nout of memory\n")
    [asked] = receiver.attempts
    assert asked.path.startswith("/containerLogs/shop/search-2/app?")
    assert "previous=true" in asked.path and "tailLines=20" in asked.path


def test_the_account_has_no_other_verb_or_namespace(cluster, run):
    deploy(cluster, "stock")
    deploy(cluster, "stock", "bank")

    for job in (
        run("restart", "deployment/stock", account="events"),
        run("restart", "deployment/stock", account="all", namespace="bank"),
    ):
        assert job["error"].startswith("Forbidden: ") and "cannot" in job["error"]
    assert not was_restarted(cluster, "stock") and not was_restarted(cluster, "stock", "bank")


def test_inside_a_pod_it_uses_the_service_account(cluster, tmp_path, monkeypatch):
    deploy(cluster, "inside")
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(cluster.ca_file))
    action = JOB_ACTIONS.load(operation("restart", "deployment/inside"))

    with pytest.raises(Failed, match=r"workers\.jobs\.serviceAccount"):
        open_namespace(action)
    (tmp_path / "token").write_text(token_of(cluster, "restart"))
    assert open_namespace(action).get(action.object)["metadata"]["name"] == "inside"


def test_bad_credentials_are_explained(cluster, tmp_path, ca_bundle):
    def error_with(kubeconfig, **more):
        action = JOB_ACTIONS.load(operation("logs", "pod/a", kubeconfig=str(kubeconfig), **more))
        with pytest.raises(Failed) as failure:
            open_namespace(action).get(action.object)
        return str(failure.value)

    path = tmp_path / "kubeconfig"
    assert "does not exist" in error_with(path)
    path.write_text("token: [a-secret")
    assert error_with(path) == f"The kubeconfig {path} is not valid YAML."
    write_kubeconfig(path, cluster.url, cluster.ca_file, "wrong")
    assert "did not accept" in error_with(path)
    assert "staging" in error_with(path, context="staging")
    write_kubeconfig(path, cluster.url, ca_bundle, "wrong")
    assert "certificate verify failed" in error_with(path)


def test_a_timeout_or_a_cancel_ends_it_when_the_cluster_hangs(world, receiver, ca_bundle, tmp_path):
    released = threading.Event()

    def hang(received):
        if received.path.endswith("/cancel"):
            world.post(f"/jobs/{cancelled}/cancel", expect=200)
        released.wait(120)
        return 500

    receiver.answer = hang
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", receiver.url, ca_bundle, "token")
    slow = world.start_job(operation("logs", "pod/a", kubeconfig=kubeconfig, timeout="500ms"))
    cancelled = world.start_job(operation("logs", "pod/cancel", kubeconfig=kubeconfig))
    world.run_jobs()
    released.set()

    assert [world.job(one)["state"] for one in (slow, cancelled)] == ["timed_out", "cancelled"]


@pytest.mark.parametrize(
    ("step", "problem"),
    [
        (operation("delete-pod", "deployment/web"), "write pod/NAME"),
        (operation("restart", "deployment/../secrets"), "such as deployment/web"),
        (operation("restart", "{{ type }}/web"), "only the name"),
        (operation("restart", "deployment/web", replicas=0), "only for scale"),
        (operation("scale", "deployment/web"), "number of pods"),
        (operation("scale", "deployment/web", replicas=0.5), "valid integer"),
        (operation("logs", "pod/web", context="{{ name }}"), "cannot go here"),
    ],
)
def test_a_bad_step_is_refused(step, problem):
    with pytest.raises(ValidationError, match=problem):
        StepField().deserialize({"name": "act", **step})


def test_a_parameter_can_give_the_number_of_replicas():
    written = operation("scale", "deployment/web", replicas="{{ count }}")
    step = StepField().deserialize({"name": "act", **written})

    assert step.action_with({"count": "3"}).replicas == 3
    with pytest.raises(ValidationError):
        step.action_with({"count": "1_0"})


def test_the_worker_does_not_import_the_client():
    program = "import sys, app.jobs.worker; sys.exit('kubernetes' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_the_chart_gives_the_account_to_job_workers_alone():
    resources = rendered(access(["restart"]))

    pods = {
        component: resource["spec"]["template"]["spec"]
        for (kind, component), resource in resources.items()
        if kind in ("Deployment", "Job")
    }
    assert [name for name, pod in pods.items() if pod["automountServiceAccountToken"]] == ["jobs"]
    assert pods["jobs"]["serviceAccountName"] == "tocsin-jobs"
    # Nothing stands between the workers and the API server.
    assert resources["NetworkPolicy", "jobs"]["spec"]["policyTypes"] == ["Ingress"]
    for values in (access(["restart"], []), access(["exec"])):
        refused = helm("template", CHART, "--kube-version=1.34", values=values, check=False)
        assert "serviceAccount" in refused.stderr


def test_two_deployments_each_get_their_events_and_restart_and_another_namespace_nothing(
    world, hook, cluster, kubeconfig_of, monkeypatch
):
    monkeypatch.setenv("KUBECONFIG", kubeconfig_of("all"))
    example = yaml.safe_load((CHART.parents[1] / "examples/stuck-service/tocsin.yaml").read_text())
    world.post("/runbooks", example["runbooks"][0])
    world.post("/rules", example["rules"][0])
    stuck = [("shop", "orders"), ("shop", "cart"), ("bank", "orders")]
    for namespace, name in stuck:
        deploy(cluster, name, namespace)
        add_pod(cluster, f"{name}-1", name, namespace)
        add_event(cluster, "Pod", f"{name}-1", f"{name} of {namespace} hangs", namespace)
    labels = [{"namespace": namespace, "deployment": name} for namespace, name in stuck]

    hook.receipts(
        [{"name": "QueueNotDraining", "fingerprint": str(one), "labels": one} for one in labels]
    )
    world.sweep("jobs")
    world.run_jobs()

    evidence = {}
    for listed in world.items("/alerts"):
        alert = world.get(f"/alerts/{listed['id']}")
        shown = "".join(one["text"] for one in alert["evidence"])
        place = alert["labels"]["namespace"], alert["labels"]["deployment"]
        evidence[place] = re.findall(r"\w+ of \w+ hangs", shown)
    assert evidence == {
        ("shop", "orders"): ["orders of shop hangs"],
        ("shop", "cart"): ["cart of shop hangs"],
        ("bank", "orders"): [],
    }
    restarted = [was_restarted(cluster, name, namespace) for namespace, name in stuck]
    assert restarted == [True, True, False]
    assert [run["params"]["namespace"] for run in world.items("/runs")] == ["shop", "shop"]
