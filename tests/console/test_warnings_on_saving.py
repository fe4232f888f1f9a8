"""Chromium. A set-up that cannot work is named when it is saved, and on the Overview."""

from playwright.sync_api import expect

from tests.console.test_form_controls import field, press, save


def test_a_set_up_that_cannot_work_is_named_at_once(world, receiver, ops, page, site):
    world.channel(receiver, "spare", enabled=False)
    warnings = []

    def save_and_expect(name, *texts):
        save(page, name)
        for text in texts:
            expect(page.locator("main .notice", has_text=text)).to_be_visible()
        warnings.extend(texts)

    page.goto(f"{site}/new/escalations?name=nag")
    press(page, "Add step")
    field(page, "After").fill("5")
    field(page, "spare").check()
    field(page, "ops").check()
    save_and_expect("nag", "turned off", "at once")

    page.goto(f"{site}/new/rules?name=typo&action.channels=ops")
    field(page, "When").fill("event.severity == 'critcal'")
    save_and_expect("typo", "critcal")

    page.goto(f"{site}/channels/ops")
    page.get_by_text("More settings").click()
    field(page, "Fallback").select_option("spare")
    save_and_expect("ops", "fallback")

    page.goto(site)
    for text in warnings:
        expect(page.locator("main")).to_contain_text(text)
