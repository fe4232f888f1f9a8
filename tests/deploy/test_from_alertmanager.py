"""Runs the guide's commands. The test does the operator's part: it starts the two programs."""

import gzip
import json
import os
import re
import subprocess
import sys
from base64 import b64decode, b64encode
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import pytest
import requests

from tests.support.command_line import write
from tests.support.kubernetes import running_cluster
from tests.support.programs import HELM, JQ, KUBECTL
from tests.support.senders import configured_alertmanager, prometheus_sending_to
from tests.support.waiting import eventually
from tocsin.local.programs import installed

GUIDE = (Path(__file__).parents[2] / "docs" / "from-alertmanager.md").read_text()
NAMES, IMPORT, APPLY, SEND_TO_BOTH, COMPARE, SWITCH, STOP, GO_BACK = re.findall(
    r"```sh\n(.*?)```", GUIDE, re.DOTALL
)
[VALUES] = re.findall(r"```yaml\n(.*?)```", GUIDE, re.DOTALL)
SECRETS = "/api/v1/namespaces/monitoring/secrets"
RULES = [{"alert": name, "expr": "vector(1)"} for name in ("KubePodCrashLooping", "Known")]


@pytest.fixture
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as running:
        running.create("/api/v1/namespaces", "monitoring")
        yield running


@pytest.fixture
def shell(cli, cluster, tmp_path):
    server = {"server": cluster.url, "certificate-authority": str(cluster.ca_file)}
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": cluster.admin_token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    write("kubeconfig", json.dumps(kubeconfig))
    folders = [Path(sys.executable).parent, *map(installed, (HELM, KUBECTL, JQ)), os.defpath]
    environment = {
        **cli.environment,
        "PATH": os.pathsep.join(map(str, folders)),
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "HOME": str(tmp_path),
        "KUBECONFIG": str(tmp_path / "kubeconfig"),
    }

    def run(commands, names=NAMES):
        bash = ["bash", "-eu", "-o", "pipefail", "-c", names + commands]
        result = subprocess.run(bash, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run


def install_stack(shell, cluster, config):
    chart = "prometheus-community/kube-prometheus-stack"
    write(f"{chart}/Chart.yaml", "apiVersion: v2\nname: kube-prometheus-stack\nversion: 1.0.0")
    shell(f"helm install -n monitoring kube-prometheus-stack {chart}", names="")
    data = {"alertmanager.yaml.gz": b64encode(gzip.compress(json.dumps(config).encode())).decode()}
    cluster.create(SECRETS, "alertmanager-kube-prometheus-stack-alertmanager-generated", data=data)


def stack_values(shell):
    return json.loads(shell("helm get values -n $NS $RELEASE -o json"))


def added_alertmanagers(shell, cluster, tocsin_url):
    """What the values add to Prometheus's configuration, with this machine's paths and ports."""
    spec = stack_values(shell)["prometheus"]["prometheusSpec"]
    for name in spec["secrets"]:
        for key, value in cluster.call("GET", f"{SECRETS}/{name}")["data"].items():
            write(f"mounted/{name}/{key}", b64decode(value).decode())
    text = json.dumps(spec["additionalAlertManagerConfigs"])
    text = text.replace("/etc/prometheus/secrets", str(Path("mounted").resolve()))
    return json.loads(
        text.replace("tocsin-api.default.svc:8080", tocsin_url.removeprefix("http://"))
    )


def silence(url, world, name):
    period = {"startsAt": world.now.isoformat(), "endsAt": world.at("1h").isoformat()}
    matchers = [{"name": "alertname", "value": name, "isRegex": False}]
    body = {**period, "matchers": matchers, "createdBy": "p1", "comment": "Known."}
    requests.post(f"{url}/api/v2/silences", json=body, timeout=60).raise_for_status()


def test_no_one_is_paged_twice_before_the_switch(
    cli, world, receiver, ca_bundle, cluster, shell, tmp_path
):
    def pages(sender):
        posts = [one for one in receiver.accepted if sender in one.headers["User-Agent"].lower()]
        return [alert["labels"]["alertname"] for one in posts for alert in one.body["alerts"]]

    def catch_up():
        world.set_clock(datetime.now(UTC))
        world.sweep("review")
        world.deliver()

    http = {"tls_config": {"ca_file": str(ca_bundle)}, "bearer_token": "the pager's token"}
    config = {
        "route": {"receiver": "pager", "group_by": ["alertname"], "group_wait": "0s"},
        "receivers": [
            {"name": "pager", "webhook_configs": [{"url": receiver.url, "http_config": http}]}
        ],
    }
    install_stack(shell, cluster, config)
    with ExitStack() as running:
        url = running.enter_context(configured_alertmanager(tmp_path / "am", config))
        silence(url, world, "Known")
        # The guide's folder must not be the one in which the test's Tocsin looks for secrets.
        Path("secrets").rmdir()
        world.restart(secrets_dir=None)
        write("to-tocsin.yaml", VALUES)
        shell(IMPORT + APPLY + SEND_TO_BOTH)

        old = {"static_configs": [{"targets": [url.removeprefix("http://")]}]}
        both = [old, *added_alertmanagers(shell, cluster, cli.environment["TOCSIN_URL"])]
        world.set_clock(datetime.now(UTC))
        running.enter_context(prometheus_sending_to(tmp_path / "prometheus", both, RULES))
        eventually(lambda: pages("alertmanager") and world.count("/alerts") == len(RULES))
        assert "to-pager" in shell(COMPARE)
        catch_up()
        assert (pages("alertmanager"), pages("tocsin")) == (["KubePodCrashLooping"], [])

        shell(SWITCH.replace("http://localhost:9093", url))
        # Prometheus has its own clock, so the test cannot skip the usual 5 minutes.
        world.patch("/sources/prometheus", {"dedup_window": "1s"})
        eventually(lambda: catch_up() or pages("tocsin"))
        assert pages("tocsin") == ["KubePodCrashLooping"]
        assert receiver.accepted[-1].headers["Authorization"] == "Bearer the pager's token"

    shell(STOP)
    assert stack_values(shell)["alertmanager"] == {"enabled": False}
    shell(GO_BACK)
    assert list(stack_values(shell)) == ["prometheus"]
    assert not world.get("/channels/pager")["enabled"]
