"""Chromium, against a world whose alerts the test decides."""

from playwright.sync_api import expect

from tests.support.actions import shell

MARKUP = "\"'><img src=x onerror=alert(1)></title></textarea><script>alert(2)</script>{{7*7}}"
SCRIPT_URL = " JaVaScript:alert(3)"


def test_markup_in_every_field_shows_as_text(world, hook, ops, page, site):
    world.job_rule(shell("sh", "-c", "env; echo " + repr(MARKUP)), require_approval=True)
    texts = dict.fromkeys(("name", "host", "instance", "summary", "fingerprint"), MARKUP)
    notes = {MARKUP: MARKUP, "runbook_url": SCRIPT_URL, "runbook": SCRIPT_URL}
    event = hook.send(
        {**texts, "url": SCRIPT_URL, "labels": {MARKUP: MARKUP}, "annotations": notes}
    )
    alert = f"/alerts/{event['alert_id']}"

    def check(path):
        page.goto(site + path)
        expect(page.locator("main")).to_contain_text("<img src=x")
        assert page.locator("main img, main script, [onerror]").count() == 0, path
        targets = page.evaluate("[...document.links].map(link => link.href)")
        assert all(target.startswith(site) for target in targets), path

    for path in ("/", "/alerts", alert, "/events", f"/events/{event['id']}", "/approvals"):
        check(path)
    world.post("/approvals/1/approve")
    world.run_jobs()
    world.post(f"{alert}/acknowledge", {"note": MARKUP})
    world.silence(name=MARKUP)
    for path in (alert, "/jobs", "/jobs/1", "/silences", "/audit", "/rules/fix"):
        check(path)
    check("/new/silence?matchers=source%3Dprod")


def test_refreshing_waits_for_whoever_is_ticking_boxes(hook, page, site):
    hook.fire("First")
    page.goto(f"{site}/alerts")
    page.get_by_label("Search").fill("half a wo")

    hook.fire("Second")
    page.clock.run_for(10_000)
    expect(page.get_by_role("link", name="Second")).to_be_visible()
    expect(page).to_have_title("(2) Alerts · Tocsin")
    expect(page.get_by_label("Search")).to_be_focused()
    expect(page.get_by_label("Search")).to_have_value("half a wo")

    tick = page.get_by_label("Select alert 1")
    tick.check()
    page.set_viewport_size({"width": 390, "height": 720})
    hook.fire("Third")
    page.clock.run_for(10_000)
    expect(page).to_have_title("(3) Alerts · Tocsin")
    expect(tick).to_be_checked()
    expect(page.get_by_role("link", name="Third")).to_have_count(0)
    # On a phone the hint is at the bottom, since the header would cover it.
    hint = page.locator("#live").evaluate("live => getComputedStyle(live, '::after')")
    assert "Paused" in hint["content"] and float(hint["top"].removesuffix("px")) > 600

    tick.uncheck()
    page.clock.run_for(10_000)
    expect(page.get_by_role("link", name="Third")).to_be_visible()


def test_an_action_that_is_not_allowed_says_why(world, hook, page, site):
    world.patch("/users/1", {"role": "viewer"})
    hook.fire()
    page.goto(f"{site}/alerts")

    page.get_by_role("button", name="Acknowledge", exact=True).press("Enter")
    expect(page.locator("#toast")).to_contain_text("viewer")
