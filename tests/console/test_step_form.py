"""A runbook's steps are edited with controls, and come back as they were."""

from playwright.sync_api import expect

from tests.console.test_form_controls import expect_problem, field, group, press, save
from tests.console.test_forms import shown
from tests.support.runbooks import PARAMS, define, say, step


def test_a_runbook_is_written_without_yaml(world, page, site):
    page.goto(f"{site}/new/runbooks")
    page.locator("#field-name").fill("restart")
    fix, check = group(page, "Step 1"), group(page, "Step 2")
    field(fix, "Name").fill("fix")
    press(page, "Save")
    expect_problem(field(fix, "Command"), "Give the command")

    field(fix, "Command").fill("ssh {{ host }} 'systemctl restart app'")
    field(fix, "Require approval").check()
    press(fix, "Add failure step")
    field(group(fix, "Failure step 1"), "Name").fill("look")
    field(group(fix, "Failure step 1"), "Command").fill("uptime")
    press(page, "Add step")
    field(check, "Kind").select_option("wait")
    field(check, "Until").select_option("resolved")
    field(check, "Name").fill("check")
    press(page, "Save")
    expect(group(page, "Steps")).to_contain_text("uses host, which is not one of the parameters")

    press(page, "Add parameter")
    for label, text in (("Name", "host"), ("From", "host"), ("Allowed values", "web-1\nweb-2")):
        field(group(page, "Parameter 1"), label).fill(text)
    save(page, "restart")
    command = ("ssh", "{{ host }}", "systemctl restart app")
    assert world.get("/runbooks/restart")["steps"] == [
        step("fix", *command, require_approval=True, on_failure=[step("look", "uptime")]),
        {"name": "check", "kind": "wait", "until": "resolved"},
    ]


def test_every_kind_of_step_survives_its_controls(world, admin):
    world.post("/workspaces", {"name": "net", "path": "/srv/net"})
    world.post("/projects", {"name": "infra", "path": "/srv/infra"})
    secret = world.secret("KEY", "a-value-that-is-long-enough")
    scale = {"verb": "scale", "namespace": "{{ namespace }}", "object": "deployment/web"}
    request = {"url": "https://127.0.0.1/{{ deployment }}", "body": '{"a": 1}\n', "method": "PUT"}
    steps = [
        step("odd", "sh", "-c", "echo one\necho two", "", env={"A": " {{ deployment }}"}),
        step("alone", "/opt/my tools/fix", secret_env={"B": secret}, when="true", always=True),
        {"name": "plan", "kind": "tofu-plan", "workspace": "net", "timeout": "1h30m"},
        {"name": "play", "kind": "playbook", "project": "infra", "playbook": "a.yml", "limit": "a"},
        {"name": "named", "kind": "kubernetes", **scale, "replicas": "{{ deployment }}"},
        {"name": "none", "kind": "kubernetes", **scale, "replicas": 0, "attach": True},
        {"name": "ask", "kind": "http", **request, "headers": {"X-Key": {"ref": secret}}},
        {"name": "rest", "kind": "wait", "for": "500ms", "on_failure": [say("undo")]},
    ]
    before = world.post("/runbooks", {"name": "all", "params": PARAMS, "steps": steps})

    # Without `shown`, every input counts as edited and is read back.
    texts = shown(world, "runbooks", "all") | {"shown": "", "description": "Edited."}
    assert admin.post("/runbooks/all", texts).status_code == 303
    assert world.get("/runbooks/all") == {**before, "description": "Edited."}


def test_a_mistake_in_a_folded_field_opens_it(world, page, site):
    define(world, [say("look"), say("fix")])
    page.goto(f"{site}/runbooks/restart")
    page.get_by_text("More settings of step 2").click()
    field(group(page, "Step 2"), "When").fill("event.nmae == 'x'")
    press(page, "Save")

    expect_problem(field(group(page, "Step 2"), "When"), "nmae")
    expect(field(group(page, "Step 2"), "When")).to_be_focused()
    expect(field(group(page, "Step 1"), "When")).to_be_hidden()
