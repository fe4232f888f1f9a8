"""What matters on a page stays in view when there is much of everything."""

from playwright.sync_api import expect

from tests.console.test_form_controls import group
from tests.support.actions import shell
from tests.support.runbooks import WEB, define, say


def apply(world, section, count, **spec):
    items = [{"name": f"item-{number:02}", **spec} for number in range(count)]
    world.post("/config/apply", {"config": {section: items}})


def test_an_alert_folds_the_runbooks_that_no_rule_runs_for_it(world, hook, page, site):
    hook.fire(labels=WEB)
    apply(world, "runbooks", 10, steps=[say("look")])
    define(world, [say("fix")])

    page.goto(f"{site}/alerts/1")
    expect(page.get_by_role("link", name="restart", exact=True)).to_be_visible()
    expect(page.get_by_role("button", name="Run", exact=True)).to_have_count(3)
    page.get_by_text("8 more").click()
    expect(page.get_by_role("button", name="Run", exact=True)).to_have_count(11)


def test_a_long_list_of_boxes_starts_with_the_ticked_ones(world, ops, page, site):
    apply(world, "sources", 30, kind="generic")
    world.rule(sources=["item-29"])

    page.goto(f"{site}/rules/route")
    expect(group(page, "Sources").get_by_role("checkbox").first).to_have_value("item-29")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Nothing was changed.")).to_be_visible()


def test_channels_that_take_the_same_address_share_one_hint(world, receiver, admin):
    apply(world, "channels", 5, kind="webhook", url=receiver.url)
    world.post("/people", {"name": "p1", "user": "admin"})

    assert "item-00, item-01, item-02</strong> and 2 more, give" in admin.text("/my-shifts")


def test_the_overview_shows_the_approvals_closest_to_expiry(world, admin):
    for ttl in ("5m", "1h", "1h", "1h", "1h"):
        world.start_job(shell("true"), require_approval=True, approval_ttl=ttl)

    overview = admin.text("/")
    assert "/approvals/1/approve" in overview and "All approvals" in overview
