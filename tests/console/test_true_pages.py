"""Chromium. A page says what happened, and leads on to the next step."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support.actions import script, shell
from tests.support.waiting import eventually


def press(within, label):
    within.get_by_role("button", name=label, exact=True).click()


def wait(page, seconds):
    page.mouse.move(0, 0)
    page.clock.run_for(seconds * 1000)


@pytest.fixture
def start_running(world, tmp_path):
    """Runs a script as job 1. It then goes on until the test ends, or it is cancelled."""
    (alive := tmp_path / "alive").touch()
    with ThreadPoolExecutor() as pool:

        def start(text):
            world.start_job(script(f"{text}; while [ -e {alive} ]; do sleep 0.1; done"))
            pool.submit(world.run_jobs)
            eventually(lambda: world.job_output(1))

        yield start
        alive.unlink()


def test_a_cancelled_job_is_stopping_until_it_has_stopped(world, page, site):
    world.start_job(shell("true"))
    world.sql("UPDATE jobs SET state = 'running'")
    page.goto(f"{site}/jobs/1")

    press(page, "Cancel")
    expect(page.get_by_text("Stopping job 1: cancelled by @admin")).to_be_visible()
    expect(page.locator("main .good")).to_have_count(0)
    assert world.job(1)["stop_reason"] == "cancelled by @admin"

    world.sql("UPDATE jobs SET state = 'cancelled', finished_at = tocsin_now()")
    wait(page, 3)
    expect(page.get_by_role("button", name="Run again")).to_be_visible()
    expect(page.get_by_text("Stopping")).to_have_count(0)


def test_a_jobs_page_follows_its_output(world, page, site, start_running, tmp_path):
    go_on = tmp_path / "go on"
    start_running(f"seq 200; for i in $(seq 600); do [ -e '{go_on}' ] || sleep 0.1; done; seq 400")
    page.goto(f"{site}/jobs/1")

    go_on.touch()
    eventually(lambda: "400" in world.job_output(1))
    wait(page, 1)
    expect(page.get_by_role("log")).to_contain_text("400")
    hidden_below = "log => log.scrollHeight - log.scrollTop - log.clientHeight"
    assert page.get_by_role("log").evaluate(hidden_below) < 2
    expect(page.locator(".cursor")).to_be_in_viewport()


def test_each_way_to_start_a_job_leads_to_it(world, page, site, tmp_path):
    world.post("/workspaces", {"name": "net", "path": str(tmp_path)})
    schedule = {"name": "tidy", "every": "1h", "action": shell("true"), "require_approval": True}
    world.post("/schedules", schedule)
    buttons = [("schedules/tidy", "Run now"), ("workspaces/net", "Plan"), ("drift", "Apply")]

    for job_id, (path, label) in enumerate(buttons, start=1):
        page.goto(f"{site}/{path}")
        press(page, label)
        expect(page.get_by_role("heading", level=1)).to_have_text(f"Job {job_id}")

    started = [(job["action"]["kind"], job["started_by"]) for job in world.items("/jobs")]
    assert started == [(kind, "@admin") for kind in ("shell", "tofu-plan", "tofu-apply")]


def test_a_job_is_started_from_the_list_of_jobs(world, page, site):
    world.post("/projects", {"name": "infra", "path": "/srv/infra"})
    page.goto(f"{site}/jobs")
    page.get_by_role("link", name="Start a job").click()
    page.get_by_label("Action kind").select_option("playbook")

    page.get_by_label("Playbook", exact=True).fill("../site.yml")
    page.get_by_label("Project", exact=True).select_option("infra")
    press(page, "Start job")
    expect(page.get_by_label("Playbook", exact=True)).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Playbook", exact=True).fill("site.yml")
    press(page, "Start job")
    expect(page.get_by_text("run site.yml of infra")).to_be_visible()
    assert world.job_states() == ["queued"]


def test_an_action_after_the_session_has_ended_says_so(world, page, site):
    world.start_job(shell("true"))
    page.goto(f"{site}/jobs/1")
    world.delete("/sessions/1")

    press(page, "Cancel")
    expect(page.get_by_role("alert")).to_contain_text("nothing was done")
    assert "next=%2Fjobs%2F1" in page.url


def test_an_approval_link_leads_to_its_job(world, page, site):
    page.goto(world.link_to(world.start_job(shell("true"), require_approval=True)))

    press(page, "Approve")
    page.get_by_role("link", name="Follow job 1").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Job 1")


def test_an_approval_link_that_is_left_open_expires(world, page, site):
    page.goto(world.link_to(world.start_job(shell("true"), require_approval=True)))

    world.advance("25h")
    page.clock.fast_forward("25:00:00")
    expect(page.get_by_role("heading", level=1)).to_have_text("Expired")
    expect(page.get_by_role("button")).to_have_count(0)
    wait(page, 2)
    expect(page.get_by_text("so nothing ran")).to_be_visible()


def test_a_window_follows_what_was_done_to_its_occurrences(world, page, site):
    world.set_clock(world.at("1d").replace(hour=2, minute=30, second=0))
    matchers = [{"field": "host", "value": "db"}]
    world.post("/windows", {"name": "w", "cron": "0 2 * * *", "for": "1h", "matchers": matchers})
    page.goto(f"{site}/windows/w")
    state = page.get_by_role("region", name="State")
    expect(state).to_contain_text("Closesin 30m")

    world.advance("1m")
    press(page, "End")
    expect(state).to_contain_text("Opensin 23h")
    page.get_by_role("button", name="Cancel").first.click()
    expect(state).to_contain_text("Opensin 47h")

    world.advance("1m")
    page.get_by_label("Comment").fill("The same times.")
    press(page, "Save")
    expect(page.get_by_text("Saved w.")).to_be_visible()
    expect(state).to_contain_text("Opensin 47h")
    expect(page.get_by_text("cancelled by @admin")).to_be_visible()
    page.goto(f"{site}/silences")
    expect(page.get_by_text("opens in 47h")).to_be_visible()


def test_approvals_start_with_the_closest_to_expiry_and_hide_none(world, page, site):
    for minutes in range(27):
        world.start_job(shell("true"), require_approval=True, approval_ttl=f"{10 + minutes % 9}m")
    by_expiry = sorted(world.items("/approvals"), key=lambda one: (one["expires_at"], one["id"]))
    names = [f"Job {one['id']}" for one in by_expiry]

    page.goto(f"{site}/approvals")
    expect(page.get_by_text("27 in all")).to_be_visible()
    expect(page.locator("main .name")).to_have_text(names[:20])
    page.get_by_role("link", name="Expiring later").click()
    expect(page.locator("main .name")).to_have_text(names[20:])
    page.get_by_role("link", name="Back to the start").click()
    expect(page.locator("main .name")).to_have_count(20)


def test_a_bad_filter_of_jobs_stays_on_the_page_to_be_corrected(admin):
    refused = admin.get("/jobs?rule=two+words")

    assert refused.status_code == 422
    assert 'value="two words"' in refused.text
    assert 'role="alert">rule:' in refused.text


def test_the_audit_trail_is_searched_as_people_would(world, page, site):
    world.silence(host="db")
    page.goto(f"{site}/audit")

    page.get_by_label("Who").fill("Admin")
    press(page, "Filter")
    for name in ("admin", "@admin"):
        expect(
            page.locator("main").get_by_role("link", name=name, exact=True).first
        ).to_be_visible()
    page.get_by_label("Action").fill("silence")
    press(page, "Filter")
    expect(page.locator("main .subtle")).to_have_text(["alert.silence.create"])


def test_a_forgotten_password_link_survives_a_double_tap_and_asks_for_one(world, page, site):
    world.sql("UPDATE users SET password_hash = 'forgotten'")
    page.context.clear_cookies()
    page.goto(world.post("/users/1/link")["link"])
    # The first tap reaches the server, but the browser drops its answer.
    first_tap = """form => fetch(form.action, {
        method: "POST", body: new FormData(form), redirect: "manual"
    }).then(() => {})"""
    cookies = page.context.cookies()
    page.locator("form").evaluate(first_tap)
    page.context.add_cookies(cookies)

    page.get_by_role("button").click()
    expect(page.get_by_text("Choose a new password now")).to_be_visible()
    assert world.count("/audit?action=access.session.create") == 2


def test_signing_in_on_a_second_tab_goes_on(world, page, site):
    page.goto(f"{site}/account")
    page.get_by_label("New password").fill("a long enough password")
    press(page, "Set password")
    page.context.clear_cookies()
    with page.expect_popup() as opened:
        page.goto(f"{site}/jobs")
        page.evaluate("window.open('/rules')")

    for tab, heading in ((page, "Jobs"), (opened.value, "Rules")):
        tab.get_by_label("Name").fill("admin")
        tab.get_by_label("Password").fill("a long enough password")
        press(tab, "Sign in")
        expect(tab.get_by_role("heading", level=1)).to_have_text(heading)


def test_a_long_list_keeps_its_order_across_pages_and_can_be_searched(world, ops, page, site):
    action = {"kind": "notify", "channels": ["ops"]}
    rules = [
        {"name": f"rule-{number}", "when": "true", "action": action, "priority": number * 7 % 60}
        for number in range(60)
    ]
    world.post("/config/apply", {"config": {"rules": rules}})
    names = [rule["name"] for rule in sorted(rules, key=lambda rule: rule["priority"])]

    page.goto(f"{site}/rules")
    expect(page.locator("main .name")).to_have_text(names[:50])
    page.get_by_role("link", name="More").click()
    expect(page.locator("main .name")).to_have_text(names[50:])
    page.get_by_label("Find rules by name").fill("E-59")
    press(page, "Find")
    expect(page.locator("main .name")).to_have_text(["rule-59"])


def test_an_event_shows_what_became_of_its_job(world, hook, admin):
    world.job_rule(shell("true"), when="true", require_approval=True)
    hook.fire()
    assert "cancelled</span>" not in admin.text("/events/1")

    world.post("/jobs/1/cancel")
    event = admin.text("/events/1")
    assert 'href="/jobs/1"' in event and "cancelled</span>" in event
