"""Drift and applies, with a real OpenTofu."""

import subprocess

import pytest
from sqlalchemy.exc import IntegrityError

from app.jobs import approval_readings
from app.jobs.worker import run_next_job
from tests.support.actions import commit_all, tofu, write_workspace
from tests.support.visitor import Visitor

pytestmark = pytest.mark.usefixtures("ops", "pager")


@pytest.fixture
def folder(world, tmp_path):
    write_workspace(tmp_path / "net", "one")
    world.post("/workspaces", {"name": "net", "path": str(tmp_path / "net")})
    return tmp_path / "net"


def run(world, verb):
    job_id = world.start_job(tofu(verb))
    world.run_jobs()
    return world.job(job_id)


def gate_drift(world):
    world.job_rule(tofu("apply"), "mend", "event.name == 'TofuDrift'", sources=["drift"])


def apply_by_hand(world, folder):
    command = [world.settings["tofu_binary"], "apply", "-auto-approve"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def test_drift_is_found_gated_approved_applied_and_closed(world, folder, receiver):
    gate_drift(world)
    world.post("/schedules", {"name": "net-drift", "every": "1h", "action": tofu("plan")})
    world.advance("1h")
    world.sweep("schedules")
    world.run_jobs()
    world.deliver()

    [drift] = world.items("/alerts")
    assert drift["summary"] == "net has drifted: 1 to add. terraform_data.router (create)"
    approval = world.pending_approval()
    assert approval["expires_at"] == world.at("24h").isoformat()
    [link] = [one.body["approval"]["url"] for one in receiver.accepted if one.path == "/pager"]
    page = world.visit(link)[1]
    assert all(
        shown in page for shown in ("TofuDrift", "mend", "1 to add", "terraform_data.router")
    )

    # What the approver saw is what is applied, whatever the files say by then.
    write_workspace(folder, "edited since")
    assert world.visit(link, "approve")[0] == 200
    world.run_jobs()
    state = (folder / "terraform.tfstate").read_text()
    assert ('"one"' in state, "edited since" in state) == (True, False)
    assert world.items("/alerts")[0]["state"] == "firing"
    assert world.sql("SELECT job_id FROM plans WHERE job_id = 1") == []
    # The check after it still found drift, which must not set off another fix.
    assert (world.job(3)["result"]["has_changes"], world.count("/jobs")) == (True, 3)

    write_workspace(folder, "one")
    run(world, "plan")
    run(world, "plan")
    assert [alert["state"] for alert in world.items("/alerts")] == ["resolved"]
    assert (world.queued(), world.count("/events")) == (["fired", "resolved"], 2)
    assert "the-database-password" not in world.dump()


def test_a_newer_plan_replaces_the_approval_and_a_clean_one_withdraws_it(world, folder):
    gate_drift(world)
    run(world, "plan")
    newer = run(world, "plan")

    assert world.pending_approval()["plan"]["job_id"] == newer["id"]
    assert (world.count("/alerts"), world.queued()) == (1, ["fired"])
    world.sweep("jobs")
    [(kept, sealed)] = world.sql("SELECT job_id, sealed FROM plans")
    assert (kept, b"tfplan" in bytes(sealed)) == (newer["id"], False)

    apply_by_hand(world, folder)
    run(world, "plan")
    assert [approval["state"] for approval in world.items("/approvals")] == ["withdrawn"] * 2


def test_state_that_another_job_moved_refuses_the_approval_and_names_it(world, folder):
    run(world, "apply")
    stale = world.pending_approval()["id"]
    run(world, "apply")
    mover = world.items("/approvals")[-1]["id"]
    world.post(f"/approvals/{mover}/approve")
    world.run_jobs()

    refusal = world.post(f"/approvals/{stale}/approve", expect=409)["message"]

    assert f"moved by job {mover} (tofu-apply, started by admin)" in refusal
    status, page = world.visit(world.link_to(stale), "approve")
    assert (status, "The plan is stale" in page, 'value="reject">' in page) == (409, True, True)
    assert world.visit(world.link_to(stale), "reject")[0] == 200
    assert world.get(f"/approvals/{stale}")["state"] == "rejected"


def test_state_moved_outside_tocsin_refuses_the_approval_too(world, folder):
    run(world, "apply")
    apply_by_hand(world, folder)

    refusal = world.post(f"/approvals/{world.pending_approval()['id']}/approve", expect=409)

    assert "from serial 0 to 1" in refusal["message"]
    assert "outside Tocsin" in refusal["message"]


def test_the_state_is_checked_again_when_the_apply_starts(world, folder, monkeypatch):
    run(world, "apply")
    apply_by_hand(world, folder)
    world.has_job_worker = False
    monkeypatch.setattr(approval_readings, "READING_SECONDS", 0)

    job_id = world.post(f"/approvals/{world.pending_approval()['id']}/approve")["job_id"]
    world.run_jobs()

    assert "The state moved after the plan" in world.job(job_id)["error"]
    assert "tofu apply" not in world.job_output(job_id)


def test_no_route_starts_an_apply_without_an_approval(world, folder, hook):
    world.job_rule(tofu("apply"), require_approval=False)
    world.post("/schedules", {"name": "s", "every": "1m", "action": tofu("apply")})

    hook.fire(labels={"workspace": "net", "job_id": "1"})
    world.advance("1m")
    world.sweep("schedules")
    world.post("/schedules/s/run")
    run(world, "apply")
    rejected = world.items("/approvals")[-1]["id"]
    world.post(f"/approvals/{rejected}/reject")
    world.post(f"/jobs/{rejected}/rerun")
    world.run_jobs()

    applies = [job["state"] for job in world.items("/jobs?kind=tofu-apply")]
    assert sorted(applies) == ["awaiting_approval"] * 4 + ["cancelled"]
    assert not (folder / "terraform.tfstate").exists()
    assert world.count("/alerts?source=drift") == 0
    with pytest.raises(IntegrityError, match="applies_are_gated"):
        world.sql("UPDATE jobs SET is_gated = false")


def test_an_apply_with_nothing_to_do_asks_no_one(world, folder):
    subprocess.run(
        [world.settings["tofu_binary"], "init"], cwd=folder, check=True, capture_output=True
    )
    apply_by_hand(world, folder)

    assert run(world, "apply")["result"]["has_changes"] is False
    assert world.count("/approvals") == 0


def test_a_failed_plan_pages_and_leaves_the_drift_open(world, folder):
    run(world, "plan")
    (folder / "main.tf").write_text('resource "terraform_data" "a" { input = var.missing }')

    job = run(world, "plan")

    assert "undeclared input variable" in job["error"]
    assert [alert["name"] for alert in world.items("/alerts?state=firing")] == [
        "TofuDrift",
        "JobFailed",
    ]
    assert world.items("/alerts")[1]["labels"]["workspace"] == "net"


def test_a_missing_tool_says_what_to_install(world, folder):
    world.restart(tofu_binary="no-such-terraform")

    assert "Install OpenTofu, or set TOCSIN_TOFU_BINARY" in run(world, "plan")["error"]


def test_a_git_workspace_records_its_commit_and_applies_the_one_it_planned(world, tmp_path):
    repository = tmp_path / "repository"
    write_workspace(repository / "infra" / "net", "one")
    planned = commit_all(repository)
    git = {"url": f"file://{repository}", "ref": "main", "directory": "infra/net"}
    world.post("/workspaces", {"name": "net", "git": git})
    assert run(world, "apply")["commit"] == planned
    write_workspace(repository / "infra" / "net", "two")
    newer = commit_all(repository)

    job_id = world.post(f"/approvals/{world.pending_approval()['id']}/approve")["job_id"]
    world.run_jobs()

    assert (world.job(job_id)["state"], world.job(job_id)["commit"]) == ("succeeded", planned)
    later = run(world, "plan")
    assert (later["commit"], later["result"]["resources"][0]["action"]) == (newer, "update")


@pytest.mark.parametrize(
    ("place", "problem"),
    [
        ({}, "either path or git"),
        ({"path": "net"}, "full path"),
        ({"git": {"url": "ext::sh -c id"}}, "Give an https://"),
        ({"git": {"url": "--upload-pack=id"}}, "Give an https://"),
        ({"git": {"url": "https://bob:pw@localhost/r"}}, "url_ref"),
        ({"git": {"url": "https://127.0.0.1/r"}}, "TOCSIN_EGRESS_ALLOW"),
        ({"git": {"url": "git@localhost:r.git"}}, "TOCSIN_EGRESS_ALLOW"),
        ({"git": {"url": "/srv/r", "ref": "--force"}}, "a branch, a tag or a commit"),
        ({"git": {"url": "/srv/r", "directory": "../x"}}, "stays inside"),
    ],
)
def test_a_bad_workspace_is_refused(world, place, problem):
    world.restart(egress_allow="")

    assert problem in world.post("/workspaces", {"name": "net", **place}, expect=422)["message"]


def test_a_workspace_in_use_cannot_be_deleted(world, folder):
    gate_drift(world)

    assert "mend" in world.delete("/workspaces/net", expect=409)["message"]


def test_a_changed_backend_is_initialised_again(world, folder, tmp_path):
    backend = 'terraform {{\n backend "local" {{ path = "{}" }}\n}}'
    (folder / "backend.tf").write_text(backend.format(tmp_path / "old"))
    run(world, "plan")
    apply_by_hand(world, folder)
    (tmp_path / "old").rename(tmp_path / "new")
    (folder / "backend.tf").write_text(backend.format(tmp_path / "new"))

    job = run(world, "plan")

    assert (job["error"], job["result"]["has_changes"]) == (None, False)


def test_backend_settings_that_were_given_by_hand_are_kept(world, folder, tmp_path):
    (folder / "backend.tf").write_text('terraform {\n backend "local" {}\n}')
    init = [world.settings["tofu_binary"], "init", f"-backend-config=path={tmp_path}/state"]
    subprocess.run(init, cwd=folder, check=True, capture_output=True)
    apply_by_hand(world, folder)

    assert run(world, "plan")["result"]["has_changes"] is False


def test_a_plan_that_destroys_says_so_first(world, folder, monkeypatch):
    resource = 'resource "terraform_data" "{}" {{ triggers_replace = {} }}\n'.format
    (folder / "main.tf").write_text(resource("y_gone", 1) + resource("z_replaced", 1))
    run(world, "plan")
    apply_by_hand(world, folder)
    added = "".join(resource(f"added_{number}", 1) for number in range(3))
    (folder / "main.tf").write_text(added + resource("z_replaced", 2))
    monkeypatch.setattr("app.jobs.runners.tofu.MOST_RESOURCES_NAMED", 3)
    gate_drift(world)

    run(world, "plan")

    warning = "This plan destroys 1 resource and replaces 1 resource."
    approval = world.pending_approval()
    assert approval["plan"]["summary"] == f"{warning} 4 to add, 2 to remove"
    actions = [change["action"] for change in approval["plan"]["resources"]]
    assert actions == ["delete", "replace", "create"]
    assert world.items("/alerts")[0]["summary"].startswith(warning)
    page = world.visit(world.link_to(approval["id"]))[1]
    assert page.index(warning) < page.index("matched rule")


def test_an_apply_is_checked_at_once_so_its_fix_counts_as_working(world, folder):
    world.job_rule(tofu("apply"), when="true", sources=["drift"], verify_within="5m")
    run(world, "plan")
    world.post("/approvals/2/approve")

    world.run_jobs()
    world.advance("5m")
    world.sweep("outcomes")

    assert [(one["name"], one["state"]) for one in world.items("/alerts")] == [
        ("TofuDrift", "resolved")
    ]
    assert world.job(2)["verification"] == "worked"
    assert world.job(3)["started_by"] == "the check after job 2"


def test_an_apply_that_only_planned_says_so_and_leads_to_the_job_that_waits(world, folder):
    run(world, "apply")
    world.post("/approvals/2/reject")

    rerun = world.post("/jobs/2/rerun")["id"]
    world.run_jobs()

    page = Visitor(world).signed_in_as("viewer").text(f"/jobs/{rerun}")
    waiting = world.pending_approval()
    assert "apply the saved plan" not in page and f'href="/jobs/{waiting["id"]}"' in page
    assert world.job(rerun)["apply_job_id"] == waiting["id"]
    assert waiting["folder"] == str(folder)


def test_a_rules_plan_does_not_hold_its_own_apply_in_the_cooldown(world, folder, hook):
    world.job_rule(tofu("apply"), daily_cap=1)
    hook.fire()
    world.run_jobs()

    world.post("/approvals/2/approve")
    world.run_jobs()

    assert world.job_states() == ["succeeded"] * 2


def test_a_rules_approval_is_withdrawn_when_its_workspace_changes(world, folder, hook):
    world.job_rule(tofu("apply"))
    hook.fire()
    world.run_jobs()

    world.patch("/workspaces/net", {"env": {"TF_WORKSPACE": "other"}})

    assert "its workspace was changed" in world.post("/approvals/2/approve", expect=409)["message"]
    world.sweep("jobs")
    assert world.get("/approvals/2")["state"] == "withdrawn"


def test_a_fix_is_not_judged_before_its_check_has_run(world, folder):
    world.job_rule(tofu("apply"), when="true", sources=["drift"], verify_within="5m")
    run(world, "plan")
    world.post("/approvals/2/approve")
    run_next_job(world.runtime)
    world.post("/pause", {"for": "10m"})

    for _ in range(2):
        world.advance("6m")
        world.run_jobs()

    assert (world.job(2)["verification"], world.count("/alerts?source=job")) == ("worked", 0)
