"""Drift and fixes, with a real Ansible."""

import ssl
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.actions import commit_all, playbook, write_project

pytestmark = pytest.mark.usefixtures("ops", "pager")


@pytest.fixture
def folder(world, tmp_path):
    write_project(tmp_path / "infra", reachable=["web-1", "web-2"])
    world.post("/projects", {"name": "infra", "path": str(tmp_path / "infra")})
    return tmp_path / "infra"


def run(world, **fields):
    job_id = world.start_job(playbook(**fields))
    world.run_jobs()
    return world.job(job_id)


def drift_states(world):
    return [alert["state"] for alert in world.items("/alerts?source=drift")]


def test_drift_is_found_gated_mended_and_closed_only_by_a_complete_run(world, folder):
    when = "event.name == 'AnsibleDrift'"
    world.job_rule(playbook(limit="all"), when=when, require_approval=True)

    run(world, check=True)
    [drift] = world.items("/alerts")
    assert drift["summary"] == "infra/site.yml has drifted: 2 to change. web-1 (1), web-2 (1)"
    assert not (folder / "web-1.conf").exists()

    world.visit(world.link_to(world.pending_approval()["id"]), "approve")
    world.run_jobs()
    assert (folder / "web-1.conf").exists()

    write_project(folder, reachable=["web-1"], unreachable=["web-2"])
    assert run(world, check=True)["error"] == "Could not reach web-2."
    write_project(folder, reachable=["web-1"], unreachable=["web-2"], tolerant=True)
    assert run(world, check=True)["state"] == "succeeded"
    write_project(folder, reachable=["web-1", "web-2"])
    assert run(world, check=True, limit="web-1")["state"] == "succeeded"
    assert drift_states(world) == ["firing"]

    run(world, check=True)
    assert drift_states(world) == ["resolved"]
    assert "the-contents-of-a-file" not in world.dump()


def test_a_target_selects_the_limit_and_labels_reach_no_template(world, folder, hook):
    world.job_rule(playbook(), targets={"one.lan": "web-1"})
    nasty = f"{{{{ lookup('pipe', 'touch {folder}/ran') }}}}"

    hook.fire(nasty, host="one.lan", labels={"limit": nasty})
    world.run_jobs()

    assert list(world.job(1)["result"]["hosts"]) == ["web-1"]
    assert "lookup" not in world.job_output(1)
    assert not (folder / "ran").exists()


@pytest.mark.parametrize("fault", ["a limit that partly matches", "no inventory"])
def test_a_run_that_misses_its_hosts_fails(world, folder, fault):
    if fault == "no inventory":
        (folder / "inventory.ini").unlink()

    job = run(world, limit=None if fault == "no inventory" else "web-1,web-9")

    assert job["state"] == "failed"


def test_a_project_comes_over_https_with_the_private_authority(world, tmp_path, authority):
    write_project(tmp_path / "infra", reachable=["web-1"])
    commit = commit_all(tmp_path / "infra")
    subprocess.run(["git", "-C", tmp_path / "infra", "update-server-info"], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("localhost").configure_cert(tls)
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path / "infra" / ".git")
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = world.secret("GIT", f"https://bob:hunter22@localhost:{server.server_port}/")
        world.post("/projects", {"name": "infra", "git": {"url_ref": url}})

        fetched = run(world, check=True)
        world.restart(egress_allow="")
        refused = run(world, check=True)
        server.shutdown()

    assert (fetched["state"], fetched["commit"]) == ("succeeded", commit)
    assert "Cannot fetch from git" in refused["error"]
    assert "hunter22" not in world.dump()
