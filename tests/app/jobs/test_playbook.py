"""Drift and fixes, with a real Ansible."""

import pytest

from tests.support.actions import commit_all, playbook, write_project
from tests.support.git_servers import serving_https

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


def test_drift_is_found_gated_fixed_and_checked_again_at_once(world, folder):
    when = "event.name == 'AnsibleDrift'"
    world.job_rule(playbook(limit="all"), when=when, require_approval=True)

    run(world, check=True)
    [drift] = world.items("/alerts")
    assert drift["summary"] == "infra/site.yml has drifted: 2 to change. web-1 (1), web-2 (1)"
    assert not (folder / "web-1.conf").exists()

    world.visit(world.link_to(world.pending_approval()["id"]), "approve")
    world.run_jobs()
    assert (folder / "web-1.conf").exists()
    assert (world.job(3)["recheck_of"], drift_states(world)) == (2, ["resolved"])


def test_drift_is_closed_only_by_a_complete_run(world, folder):
    run(world, check=True)
    for host in ("web-1", "web-2"):
        (folder / f"{host}.conf").write_text("the-contents-of-a-file")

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
    with serving_https(tmp_path, authority) as port:
        url = world.secret("GIT", f"https://bob:hunter22@localhost:{port}/infra/.git")
        world.post("/projects", {"name": "infra", "git": {"url_ref": url}})

        fetched = run(world, check=True)
        world.restart(egress_allow="")
        refused = run(world, check=True)

    assert (fetched["state"], fetched["commit"]) == ("succeeded", commit)
    assert "Cannot fetch from git" in refused["error"]
    assert "hunter22" not in world.dump()


def test_a_project_keeps_its_own_callback_plugins(world, folder):
    (folder / "ansible.cfg").write_text("[defaults]\ncallback_plugins=own\nstdout_callback=house\n")
    (folder / "own").mkdir()
    (folder / "own" / "house.py").write_text(
        "from ansible.plugins.callback import CallbackBase\n"
        "class CallbackModule(CallbackBase):\n"
        "    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, 'stdout', 'house'\n"
        "    def v2_playbook_on_stats(self, stats): print('in the house style')\n"
    )

    job = run(world, limit="web-1")

    assert (job["state"], list(job["result"]["hosts"])) == ("succeeded", ["web-1"])
    assert "in the house style" in world.job_output(job["id"])


def write_role(folder, message):
    for name, text in (("tasks", f"- debug: {{msg: {message}}}"), ("meta", "dependencies: []")):
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / "main.yml").write_text(text)


def test_a_projects_requirements_are_installed_and_follow_its_edits(world, folder, tmp_path):
    collection = tmp_path / "collection"
    write_role(collection / "roles" / "greet", "from-the-collection")
    (collection / "galaxy.yml").write_text(
        "{namespace: own, name: tools, version: 1.0.0, readme: README, authors: []}"
    )
    (folder / "site.yml").write_text(
        "- {hosts: web-1, gather_facts: false, roles: [shared, own.tools.greet]}"
    )
    for release in ("first-release", "second-release"):
        write_role(tmp_path / "role", release)
        commit = commit_all(tmp_path / "role")
        (folder / "requirements.yml").write_text(
            f"roles: [{{name: shared, src: 'git+file://{tmp_path}/role', version: '{commit}'}}]\n"
            f"collections: [{{name: {collection}, type: dir}}]"
        )

        job = run(world)

        output = world.job_output(job["id"])
        assert job["state"] == "succeeded", output
        assert release in output and "from-the-collection" in output


def test_a_fix_by_hand_closes_the_drift_that_a_schedule_found(world, folder):
    check = playbook(check=True, limit="web-1")
    world.post("/schedules", {"name": "nightly", "every": "24h", "action": check})
    world.post("/schedules/nightly/run")
    world.run_jobs()

    run(world)

    [drift] = world.items("/alerts")
    assert (drift["host"], drift["state"]) == ("nightly/site.yml", "resolved")
