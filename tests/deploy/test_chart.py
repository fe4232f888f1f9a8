import json
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import pytest
import yaml

from app.watch.monitors.catalogue import monitors_under
from tests.support.chart import CHART, helm, rendered
from tests.support.command_line import CommandLine
from tests.support.kubernetes import running_cluster
from tests.support.programs import debian_program
from tests.support.waiting import eventually

FULL = yaml.safe_load(Path(__file__).with_name("full-values.yaml").read_text())
VALUES = {"plain": {}, "trial": {"trial": {"enabled": True}}, "full": FULL}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with running_cluster(folder) as running:
        running.define("keda.sh", "v1alpha1", "ScaledObject")
        for kind in ("ServiceMonitor", "PrometheusRule"):
            running.define("monitoring.coreos.com", "v1", kind)
        (folder / "kubeconfig").touch(mode=0o600)
        running.helm_options = [
            f"--kubeconfig={folder}/kubeconfig",
            f"--kube-apiserver={running.url}",
            f"--kube-ca-file={running.ca_file}",
            f"--kube-token={running.admin_token}",
        ]
        yield running


@pytest.mark.parametrize("name", VALUES)
def test_it_lints_installs_and_upgrades_and_every_pod_is_restricted(cluster, name):
    helm("lint", "--strict", CHART, values=VALUES[name])
    labels = {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    cluster.create("/api/v1/namespaces", name, labels)
    core = f"/api/v1/namespaces/{name}"
    cluster.create(f"{core}/serviceaccounts", "default")
    cluster.create(f"{core}/serviceaccounts", "tocsin-trial-secret")
    # With no kubelet, a hook's Job would never finish.
    options = ["tocsin", CHART, "--no-hooks", f"--namespace={name}", *cluster.helm_options]

    helm("install", *options, values=VALUES[name])
    helm("upgrade", *options, "--set=image.tag=newer", values=VALUES[name])

    api = cluster.call("GET", f"/apis/apps/v1/namespaces/{name}/deployments/tocsin-api")
    assert api["spec"]["template"]["spec"]["containers"][0]["image"] == "tocsin:newer"
    for (kind, component), resource in rendered(VALUES[name]).items():
        if kind == "Job":
            cluster.call("POST", f"/apis/batch/v1/namespaces/{name}/jobs?dryRun=All", resource)
        if kind in ("Deployment", "StatefulSet", "Job"):
            spec = resource["spec"]["template"]["spec"]
            for claim in resource["spec"].get("volumeClaimTemplates", []):
                spec["volumes"].append({"name": claim["metadata"]["name"], "emptyDir": {}})
            cluster.create(f"{core}/pods?dryRun=All&fieldValidation=Strict", component, spec=spec)


def test_flower_is_off_by_default_and_never_exposed():
    assert ("Deployment", "flower") not in rendered({})

    resources = rendered(FULL)
    assert "flower" not in json.dumps(resources["Ingress", "api"])
    assert "type" not in resources["Service", "flower"]["spec"]
    assert resources["NetworkPolicy", "flower"]["spec"]["ingress"] == []


def test_job_workers_get_neither_channel_secrets_nor_the_clusters_token():
    pod = rendered(FULL)["Deployment", "jobs"]["spec"]["template"]["spec"]

    assert [one["secretRef"]["name"] for one in pod["containers"][0]["envFrom"]] == [
        "tocsin",
        "cloud",
    ]
    assert (pod["automountServiceAccountToken"], pod["terminationGracePeriodSeconds"]) == (
        False,
        3900,
    )


@pytest.mark.parametrize(
    "values",
    [{"api": {"replica": 3}}, {"settings": {"MASTER_KEY": "x"}}, {"ingress": {"enabled": True}}],
)
def test_bad_values_are_refused(values):
    assert (
        helm("template", CHART, "--kube-version=1.34", values=values, check=False).returncode == 1
    )


def test_the_autoscalers_queries_count_what_is_due(world, hook, ops):
    hook.receipts([{"name": "A"}, {"name": "B"}])
    world.start_job({"kind": "shell", "argv": ["true"]})
    resources = rendered(FULL)

    def backlog(queue):
        [trigger] = resources["ScaledObject", queue]["spec"]["triggers"]
        return world.sql(trigger["metadata"]["query"])[0][0]

    assert (backlog("deliveries"), backlog("jobs")) == (2, 1)


def test_promtool_accepts_the_rules():
    promtool = debian_program("prometheus", "promtool")

    assert (
        subprocess.run([promtool, "check", "rules", CHART / "files" / "rules.yaml"]).returncode == 0
    )


def test_the_runbook_covers_every_monitor(world):
    runbook = (CHART.parents[1] / "docs" / "own-alerts.md").read_text()

    assert [
        name
        for name in monitors_under(world.runtime.current_config())
        if f"| `{name}` |" not in runbook
    ] == []


@pytest.mark.parametrize(
    ("trial", "applier"), [(False, ("Job", "migrate")), (True, ("Deployment", "api"))]
)
def test_one_pod_applies_the_charts_configuration(world, tmp_path, trial, applier):
    window = {"name": "night", "cron": "0 3 * * *", "until": "06:00", "comment": "é\nno"}
    config = {"windows": [{**window, "matchers": [{"field": "host", "value": "on"}]}]}
    resources = rendered({"config": config, "pruneConfig": True, "trial": {"enabled": trial}})
    assert [key for key, one in resources.items() if "--config" in json.dumps(one)] == [applier]

    pod = resources[applier]["spec"]["template"]["spec"]
    container = pod.get("initContainers", pod["containers"])[0]
    [mount] = [one["mountPath"] for one in container["volumeMounts"] if one["name"] == "config"]
    assert {"name": "config", "configMap": {"name": "tocsin-config"}} in pod["volumes"]
    (tmp_path / "tocsin.yaml").write_text(resources["ConfigMap", "config"]["data"]["tocsin.yaml"])
    settings = {
        f"TOCSIN_{name.upper()}": world.settings[name] for name in ("database_url", "master_key")
    }
    CommandLine(**settings)(
        "", *(tmp_path if word == mount else word for word in container["args"])
    )

    assert world.get("/config") == config


def without_hooks(values):
    """What Argo CD compares with the cluster."""
    return rendered(values, "--no-hooks")


@pytest.mark.parametrize("name", VALUES)
def test_the_same_values_always_render_the_same(name):
    assert rendered(VALUES[name]) == rendered(VALUES[name])


@pytest.mark.parametrize(
    "change",
    [{"config": {"sources": [{"name": "other", "kind": "generic"}]}}, {"pruneConfig": False}],
)
def test_a_change_of_configuration_shows_without_hooks_and_restarts_nothing(change):
    before, after = without_hooks(FULL), without_hooks({**FULL, **change})

    assert [key for key in after if after[key] != before[key]] == [("ConfigMap", "declared-config")]


@pytest.mark.parametrize("trial", [False, True])
def test_an_existing_config_map_is_applied_after_the_sync_that_may_change_it(trial):
    resources = rendered({"existingConfigMap": "ours", "trial": {"enabled": trial}})

    [applier] = [one for one in resources.values() if "--config" in json.dumps(one)]
    assert applier["metadata"]["annotations"]["helm.sh/hook"] == "post-install,post-upgrade"
    pod = applier["spec"]["template"]["spec"]
    assert {"name": "config", "configMap": {"name": "ours"}} in pod["volumes"]


def test_the_trials_hook_creates_its_secret_once(cluster, tmp_path):
    cluster.create("/api/v1/namespaces", "hooked")
    core, rbac = "/api/v1/namespaces/hooked", "/apis/rbac.authorization.k8s.io/v1/namespaces/hooked"
    resources = rendered(VALUES["trial"], "--namespace=hooked")
    for group, kind in ((core, "ServiceAccount"), (rbac, "Role"), (rbac, "RoleBinding")):
        cluster.call("POST", f"{group}/{kind.lower()}s", resources[kind, "trial-secret"])
    pod = resources["Job", "trial-secret"]["spec"]["template"]["spec"]
    issued = cluster.call("POST", f"{core}/serviceaccounts/{pod['serviceAccountName']}/token", {})
    (tmp_path / "token").write_text(issued["status"]["token"])
    (tmp_path / "namespace").write_text("hooked")
    (tmp_path / "ca.crt").write_bytes(cluster.ca_file.read_bytes())
    [container] = pod["containers"]
    command = [sys.executable, *container["command"][1:], tmp_path, *container["args"][1:]]
    address = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(cluster.port)}

    def run_hook():
        # The API server takes a moment to honour a new binding.
        eventually(lambda: subprocess.run(command, env=address).returncode == 0)
        return cluster.call("GET", f"{core}/secrets/tocsin-trial")["data"]

    secret = run_hook()
    password, url = (b64decode(secret[key]) for key in ("POSTGRES_PASSWORD", "TOCSIN_DATABASE_URL"))
    assert url == b"postgresql://tocsin:%s@tocsin-postgres/tocsin" % password
    assert run_hook() == secret
