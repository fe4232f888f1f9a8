"""Each role as the image and the chart run it, as nearly as can be done without an engine."""

import subprocess
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import unquote

import pytest
import requests

from tests.support.actions import script, tofu, write_workspace
from tests.support.chart import rendered
from tests.support.client import HttpClient
from tests.support.image import ImagePod, build_image
from tests.support.servers import running_postgres, running_redis
from tests.support.waiting import eventually

ROLES = ["api", "deliveries", "sweeps", "probes", "jobs", "beat", "flower"]
VALUES = {
    "config": {"sources": [{"name": "prod", "kind": "generic"}]},
    "settings": {"EGRESS_ALLOW": "127.0.0.1", "CA_BUNDLE": "/mnt/ca.pem", "SWEEP_INTERVAL": "1s"},
}
PLAYBOOK = "- {hosts: localhost, connection: local, gather_facts: false, tasks: [{ping: }]}"


@pytest.fixture
def new_pod(ca_bundle, tmp_path):
    image, mounted = build_image(tmp_path), tmp_path / "mounted"
    write_workspace(mounted / "net", "one")
    (mounted / "site.yml").write_text(PLAYBOOK)
    (mounted / "ca.pem").write_bytes(ca_bundle.read_bytes())
    (tmp_path / "config").mkdir()
    config = rendered(VALUES)["ConfigMap", "config"]["data"]["tocsin.yaml"]
    (tmp_path / "config" / "tocsin.yaml").write_text(config)
    with ExitStack() as stack:
        postgres = stack.enter_context(running_postgres())
        sockets = Path(unquote(postgres.url.partition("host=")[2]))
        # The server may run under another account, and a pod has no capabilities.
        sockets.chmod(0o755)
        redis = stack.enter_context(running_redis())
        secrets = {
            "tocsin": {
                "TOCSIN_DATABASE_URL": postgres.url_of(postgres.new_database()),
                "TOCSIN_REDIS_URL": redis.url,
                "TOCSIN_MASTER_KEY": "a master key for the image",
            },
            "tocsin-flower": {"FLOWER_BASIC_AUTH": "admin:flower"},
        }
        host_paths = {
            "/mnt": mounted,
            "/etc/tocsin/config": tmp_path / "config",
            **{folder: folder for folder in (sockets, redis.server.socket_path.parent)},
        }

        def start(role):
            pod = ImagePod(role, VALUES, secrets, tmp_path, image=image, host_paths=host_paths)
            stack.callback(pod.start().terminate)
            return pod

        yield start


def test_every_role_works_as_an_ordinary_user_on_a_read_only_root(new_pod, receiver):
    migration = new_pod("migrate")
    assert migration.process.wait(120) == 0, migration.log
    pods = {role: new_pod(role) for role in ROLES}
    for pod in pods.values():
        pod.wait_until_alive()
    api = HttpClient(pods["api"].url)
    api.token = subprocess.check_output(
        pods["api"].command("admin-token"), env=pods["api"].environment, text=True
    ).strip()

    api.channel(receiver)
    api.post("/checks", {"name": "web", "kind": "http", "targets": [f"{receiver.url}/probed"]})
    assert api.send("POST", api.get("/sources/prod")["hook_path"], b'{"name": "A"}', {})[0] == 200
    eventually(lambda: receiver.news("/ops") and api.get("/checks/web")["states"])

    api.post("/projects", {"name": "site", "path": "/mnt"})
    api.post("/workspaces", {"name": "net", "git": {"url": "file:///tmp/net"}})
    commit = "git init -b main && git add . && git -c user.name=t -c user.email=t commit -m one"
    for action in (
        script('test "$(id -u)" = 10001 && ! touch /x && ! touch /opt/tocsin/x && touch ~/x'),
        script(f"cp -r /mnt/net /tmp/net && cd /tmp/net && {commit}"),
        tofu("plan"),
        {"kind": "playbook", "project": "site", "playbook": "site.yml"},
    ):
        job_id = api.start_job(action)
        eventually(lambda job_id=job_id: api.job(job_id)["state"] not in ("queued", "running"))
        assert api.job(job_id)["state"] == "succeeded", (api.job(job_id), api.job_output(job_id))

    assert api.post("/config/backtest", {"config": {}, "since": "1h"})
    for page in ("/sign-in", "/api/docs/", "/api/config.schema.json", "/metrics"):
        assert api.send("GET", page, b"", {})[0] == 200, page
    assert requests.get(pods["flower"].url, auth=("admin", "flower"), timeout=60).ok
    for pod in pods.values():
        assert (pod.terminate(), "Traceback" in pod.log) == (0, False), pod.log
