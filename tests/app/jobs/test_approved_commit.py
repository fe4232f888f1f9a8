"""An approved job from git runs the commit that its approval showed."""

import pytest

from tests.support.actions import commit_all, playbook, write_project

pytestmark = pytest.mark.usefixtures("pager")


@pytest.fixture
def repository(world, tmp_path):
    folder = tmp_path / "infra"
    write_project(folder, reachable=["web-1"])
    world.post("/projects", {"name": "infra", "git": {"url": f"file://{folder}", "ref": "main"}})
    return folder


def push_failing_playbook(repository):
    (repository / "site.yml").write_text("- {hosts: all, gather_facts: false, tasks: [fail: {}]}")
    commit_all(repository)


def test_a_commit_pushed_after_the_approval_was_shown_does_not_run(world, hook, repository):
    shown = commit_all(repository)
    world.job_rule(playbook(limit="all"), require_approval=True)
    hook.fire()
    assert world.get("/approvals/1")["commit"] == shown
    assert f"commit {shown[:10]}" in world.visit(world.link_to(1))[1]

    push_failing_playbook(repository)
    world.post("/approvals/1/approve")
    world.run_jobs()

    assert (world.job(1)["state"], world.job(1)["commit"]) == ("succeeded", shown)


def test_a_job_cannot_be_approved_until_its_commit_is_known(world, repository):
    world.start_job(playbook(), require_approval=True)

    assert "which commit" in world.post("/approvals/1/approve", expect=409)["message"]
    assert "git exited with status" in world.job_output(1)

    commit = commit_all(repository)
    assert world.post("/approvals/1/approve")["commit"] == commit
