import json
import subprocess
from pathlib import Path

import pytest
import yaml

from app.monitors.catalogue import monitors_under
from tests.support.chart import CHART, helm, rendered
from tests.support.command_line import CommandLine
from tests.support.kubernetes import running_cluster
from tests.support.programs import debian_program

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
    # With no kubelet, a hook's Job would never finish.
    options = ["tocsin", CHART, "--no-hooks", f"--namespace={name}", *cluster.helm_options]

    def own_secrets():
        secrets = cluster.call("GET", f"{core}/secrets?fieldSelector=type=Opaque")["items"]
        return [secret["data"] for secret in secrets]

    helm("install", *options, values=VALUES[name])
    before = own_secrets()
    helm("upgrade", *options, "--set=image.tag=newer", values=VALUES[name])

    api = cluster.call("GET", f"/apis/apps/v1/namespaces/{name}/deployments/tocsin-api")
    assert api["spec"]["template"]["spec"]["containers"][0]["image"] == "tocsin:newer"
    assert own_secrets() == before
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
    runbook = (CHART.parents[1] / "docs" / "runbook.md").read_text()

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
