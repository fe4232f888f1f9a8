"""Getting a workspace's files from git, as plain git would."""

import os
import subprocess

import pytest

from app.base.egress.git import redirected_url, submodule_url
from app.base.egress.policy import Refused
from tests.support.actions import commit_all, tofu, write_workspace
from tests.support.git_servers import git, serving_https, serving_ssh

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"


@pytest.fixture
def net(tmp_path):
    write_workspace(tmp_path / "repositories" / "net", "one")
    commit_all(tmp_path / "repositories" / "net")
    return tmp_path / "repositories" / "net"


def plan(world, url=None):
    if url:
        world.post("/workspaces", {"name": "net", "git": {"url": url}})
    job_id = world.start_job(tofu("plan"))
    world.run_jobs()
    return world.job(job_id)


def planned(job):
    assert job["state"] == "succeeded", job["error"]
    return [change["address"] for change in job["result"]["resources"]]


def use_as_module(module, name, url=None):
    """A repository beside `module` that has it as a submodule."""
    folder = module.with_name(name)
    folder.mkdir()
    (folder / "main.tf").write_text('module "m" { source = "./modules/m" }')
    commit_all(folder)
    git(folder, "submodule", "add", str(module), "modules/m")
    git(folder, "config", "--file=.gitmodules", "submodule.modules/m.url", url or str(module))
    commit_all(folder)
    return folder


def test_a_submodule_is_fetched_at_its_commit_so_nothing_is_destroyed(world, net, tmp_path):
    top = use_as_module(net, "top")
    backend = f'terraform {{\n backend "local" {{ path = "{tmp_path}/state" }}\n}}'
    (top / "backend.tf").write_text(backend)
    commit_all(top)
    for arguments in (["init"], ["apply", "-auto-approve"]):
        command = [world.settings["tofu_binary"], *arguments]
        subprocess.run(command, cwd=top, check=True, capture_output=True)
    write_workspace(net, "a later commit")
    commit_all(net)

    assert planned(plan(world, f"file://{top}")) == []


def test_nested_submodules_with_relative_urls_come_over_https(world, net, authority):
    use_as_module(use_as_module(net, "middle", "../../net/.git"), "top", "../../middle/.git")

    with serving_https(net.parent, authority) as port:
        job = plan(world, f"https://localhost:{port}/top/.git")

    assert planned(job) == ["module.m.module.m.terraform_data.router"]


def test_a_submodule_is_under_the_address_policy(world, net):
    world.restart(egress_allow="")
    top = use_as_module(net, "top", "https://127.0.0.1/net.git")

    error = plan(world, f"file://{top}")["error"]

    assert "submodule modules/m" in error and "TOCSIN_EGRESS_ALLOW" in error


def test_a_submodule_that_became_a_folder_leaves_nothing_behind(world, net):
    top = use_as_module(net, "top")
    plan(world, f"file://{top}")
    git(top, "rm", "modules/m")
    (top / "modules/m").mkdir(parents=True)
    (top / "modules/m/other.tf").write_text('resource "terraform_data" "other" {}')
    commit_all(top)

    assert planned(plan(world)) == ["module.m.terraform_data.other"]


def test_a_git_lfs_pointer_fails_the_job_and_is_named(world, net):
    (net / "function.zip").write_text(LFS_POINTER)
    commit_all(net)

    job = plan(world, f"file://{net}")

    assert job["state"] == "failed"
    assert "function.zip" in job["error"] and "Git LFS" in job["error"]


def test_a_redirect_is_followed_on_the_same_host_only(world, net, authority):
    redirects = {"/old": "/net/.git", "/loop": "/loop"}
    with serving_https(net.parent, authority, redirects) as port:
        redirects["/away"] = f"https://127.0.0.1:{port}/net/.git"
        assert planned(plan(world, f"https://localhost:{port}/old")) == ["terraform_data.router"]

        for path, problem in (("away", "another host, 127.0.0.1"), ("loop", "too many")):
            world.patch("/workspaces/net", {"git": {"url": f"https://localhost:{port}/{path}"}})
            assert problem in plan(world)["error"]


def test_ssh_finds_the_host_key_where_plain_ssh_does(world, net, monkeypatch):
    with serving_ssh(net) as server:
        monkeypatch.setenv("PATH", f"{server.client_folder}:{os.environ['PATH']}")
        url = f"ssh://git@127.0.0.1:{server.port}{server.repository}"
        assert plan(world, url)["state"] == "failed"
        assert "Host key verification failed" in world.job_output(1)

        for name in ("127.0.0.1", f"[127.0.0.1]:{server.port}"):
            server.known_hosts.write_text(f"{name} {server.host_key}")
            assert planned(plan(world)) == ["terraform_data.router"]

        with server.client_config.open("a") as config:
            config.write(f"Port {server.port}\n")
        world.patch("/workspaces/net", {"git": {"url": f"git@127.0.0.1:{server.repository}"}})
        assert planned(plan(world)) == ["terraform_data.router"]


@pytest.mark.parametrize(
    ("parent", "written", "expected"),
    [
        ("git@git.lan:ops/infra.git", "../m.git", "git@git.lan:ops/m.git"),
        ("git@git.lan:infra.git", "../m.git", "git@git.lan:m.git"),
        ("ssh://git@git.lan:2222/ops/infra/", "./m", "ssh://git@git.lan:2222/ops/infra/m"),
        ("file:///srv/infra", "../m", "file:///srv/m"),
        ("https://a:b@git.lan/ops/infra", "../../m", "https://a:b@git.lan/m"),
        ("https://a:b@git.lan/infra", "https://git.lan/m", "https://a:b@git.lan/m"),
        ("https://a:b@git.lan/infra", "https://other.lan/m", "https://other.lan/m"),
    ],
)
def test_a_submodules_url_gets_credentials_only_for_its_parents_server(parent, written, expected):
    assert submodule_url(parent, written) == expected


def test_a_remote_repository_cannot_name_a_folder_on_the_worker():
    with pytest.raises(Refused, match="job worker"):
        submodule_url("https://git.lan/infra", "/srv/private")


def test_a_redirect_keeps_its_credentials_and_its_encryption():
    url, suffix = "https://a:b@git.lan/old", "/info/refs?service=git-upload-pack"

    assert redirected_url(url, f"https://git.lan/new{suffix}") == "https://a:b@git.lan/new"
    with pytest.raises(Refused, match="plain http"):
        redirected_url(url, f"http://git.lan/new{suffix}")
    with pytest.raises(Refused, match="not a repository"):
        redirected_url(url, "/users/sign_in")
