from playwright.sync_api import expect

from tests.support.runbooks import WEB, define, say
from tests.support.visitor import Visitor


def test_a_responder_runs_it_from_the_alerts_page(world, hook):
    hook.fire(labels=WEB)
    define(world, [say("look", "<b>{{ deployment }}"), say("fix", require_approval=True)])
    world.post("/runbooks", {"name": "unruled", "steps": [say("other")]})
    responder = Visitor(world).signed_in_as("responder")

    alert = responder.text("/alerts/1")
    assert "within the guardrails of rule mend" in alert and "unruled" not in alert
    assert responder.post("/alerts/1/runbooks/unruled").status_code == 403
    responder.post("/alerts/1/runbooks/restart")
    world.run_jobs()

    run = responder.text("/runs/1")
    assert "&lt;b&gt;web\n</pre>" in run.replace("\r", "") and "Waiting for approval" in run
    assert all("Run 1" in responder.text(one) for one in ("/runbooks", "/runbooks/restart"))


def test_an_alerts_own_runbook_is_offered_first(world, hook, admin):
    hook.fire(labels=WEB)
    define(world, [say("fix")])
    world.post("/runbooks", {"name": "another", "steps": [say("other")]})

    alert = admin.text("/alerts/1")
    assert alert.index("/runbooks/restart") < alert.index("/runbooks/another")


def test_the_form_keeps_a_runbook_whole_and_the_run_page_follows_its_steps(world, hook, page, site):
    define(world, [say("fix", "{{ deployment }}", on_failure=[say("undo")], timeout="5m")])
    before = world.get("/runbooks/restart")

    page.goto(f"{site}/runbooks/restart")
    page.get_by_label("Description").fill("Restarts it.")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("body")).to_contain_text("Saved restart.")
    after = world.get("/runbooks/restart")
    assert (after["steps"], after["params"]) == (before["steps"], before["params"])

    hook.fire(labels=WEB)
    page.goto(f"{site}/runs/1")
    expect(page.locator(".run-steps")).to_contain_text("not reached")
    world.run_jobs()
    expect(page.locator(".run-steps")).to_contain_text("step fix did not fail", timeout=30_000)
