"""From an empty console to an acknowledged page, with no shell."""

import re

import requests
from playwright.sync_api import expect

from tests.support.visitor import Visitor


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def follow(page, label):
    page.get_by_role("link", name=label, exact=True).click()


def steps_done(visitor):
    """None once the guide is gone."""
    marks = re.findall(r">(✓ done|to do)<", visitor.text("/"))
    return [mark != "to do" for mark in marks] or None


def test_a_newcomer_gets_a_page_and_acknowledges_it(world, receiver, page, site):
    def overview_with(done):
        page.goto(site)
        expect(page.get_by_role("list", name="Steps").get_by_text("done")).to_have_count(done)

    overview_with(done=0)
    follow(page, "Add a channel")
    page.get_by_label("Name", exact=True).fill("chat")
    page.get_by_label("Webhook URL").fill(f"{receiver.url}/a-private-path")
    press(page, "Save")
    expect(page.get_by_text("Saved chat.")).to_be_visible()
    assert "a-private-path" not in page.content() + world.dump()

    overview_with(done=0)
    press(page, "Send a test")
    expect(page.get_by_text("on its way")).to_be_visible()
    world.deliver()
    overview_with(done=1)

    follow(page, "Add a source")
    page.get_by_label("Name", exact=True).fill("prod")
    page.get_by_label("Kind").select_option("generic")
    press(page, "Save")
    expect(page.get_by_text("Saved prod.")).to_be_visible()
    hook = re.search(r"http\S+/hook/\w+", page.locator("main").inner_text())[0]
    overview_with(done=1)
    with requests.Session() as sender:
        sender.trust_env = False
        assert sender.post(hook, json={"name": "DiskFull"}, timeout=30).ok
    overview_with(done=2)

    press(page, "Raise a practice alert")
    expect(page.get_by_role("heading", level=1)).to_contain_text("PracticeAlert")
    world.advance("1m")
    world.deliver()
    assert any(b"PracticeAlert" in one.raw for one in receiver.accepted)
    assert {one.path for one in receiver.accepted} == {"/a-private-path"}
    press(page, "Acknowledge")
    expect(page.get_by_role("status").filter(has_text="cknowledged")).to_be_visible()

    page.goto(site)
    expect(page.get_by_role("heading", name="Get started")).to_have_count(0)


def test_a_step_is_not_ticked_by_an_attempt(world, receiver, admin):
    receiver.answer = lambda received: 500
    world.channel(receiver)
    world.post("/channels/ops/test")
    world.deliver()
    assert world.source().raw(b"not JSON")[0] == 400
    for _ in range(2):
        admin.post("/alerts/practice")

    assert steps_done(admin) == [False, False, False]
    assert [alert["name"] for alert in world.items("/alerts")] == ["PracticeAlert"]


def test_an_old_installation_is_not_guided(world, ops, admin):
    assert steps_done(admin) == [False, False, False]
    world.advance("8d")
    assert steps_done(admin) is None


def test_a_responder_cannot_raise_a_practice_alert(world):
    assert Visitor(world).signed_in_as("responder").post("/alerts/practice").status_code == 403


def test_a_refused_value_is_not_sent_back(world, admin):
    world.post("/channels", {"name": "chat", "kind": "slack", "url_ref": "TOCSIN_SECRET_CHAT"})

    refusal = admin.post("/secrets", {"name": "TOCSIN_SECRET_CHAT", "value": "no-address"}).text
    swapped = admin.post("/secrets", {"name": "no-address", "value": "TOCSIN_SECRET_CHAT"}).text

    assert "It does not suit channel chat." in refusal
    assert "no-address" not in refusal + swapped


def test_a_missing_secret_leads_from_the_overview_to_its_form(world, receiver, page, site):
    world.post("/channels", {"name": "chat", "kind": "slack", "url_ref": "TOCSIN_SECRET_CHAT"})
    page.goto(site)

    follow(page, "Store it")
    page.get_by_label("Value").fill(f" {receiver.url}/chat\n")
    press(page, "Store")

    expect(page.get_by_role("link", name="channel chat")).to_be_visible()
    assert world.runtime.secrets.get("TOCSIN_SECRET_CHAT") == f"{receiver.url}/chat"
    assert world.get("/status")["warnings"] == []
    world.secret("CHAT", receiver.url)
    page.reload()
    expect(page.get_by_text("A file named TOCSIN_SECRET_CHAT wins")).to_be_visible()
