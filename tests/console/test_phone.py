"""Adding a Twilio channel in the console, and answering its SMS in a phone's browser."""

from playwright.sync_api import expect

from tests.support.twilio import ACCOUNT, AUTH_TOKEN, SENDER, Twilio


def test_a_channel_from_the_form_pages_and_its_link_acknowledges(world, receiver, hook, page, site):
    twilio = Twilio(world, receiver)
    page.goto(f"{site}/new/channels?kind=twilio")
    expect(page.get_by_label("Lowest severity")).to_have_count(0)
    expect(page.get_by_label("Mode")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("sms")
    page.get_by_label("Account SID").fill(ACCOUNT)
    page.get_by_label("Auth token").fill(AUTH_TOKEN)
    page.get_by_label("From", exact=True).fill(SENDER)
    page.get_by_role("button", name="Save", exact=True).click()
    page.wait_for_url("**/channels/sms*")
    world.patch("/channels/sms", {"url": receiver.url})
    world.post("/people", {"name": "p1", "contacts": [{"channel": "sms", "to": "+15550100"}]})
    steps = [{"after": "0s", "people": ["p1"]}]
    world.post("/escalations", {"name": "db", "when": "true", "steps": steps})
    hook.fire(host="db-1", severity="critical", summary="/var is 97% full.")
    world.advance("1s")
    world.deliver()

    page.context.clear_cookies()
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(twilio.requests[0]["Body"].split()[-1])
    page.get_by_role("button", name="Acknowledge").click()

    expect(page.get_by_role("heading", level=1)).to_have_text("Acknowledged by p1")
