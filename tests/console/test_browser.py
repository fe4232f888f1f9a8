"""Chromium, against `tocsin up --demo` with all of its processes."""

import re
import subprocess
import sys

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.waiting import eventually

DEMO = (sys.executable, "-m", "tocsin", "up", "--demo")
PAGES = (
    "/ /alerts /alerts/28 /events /events/28 /approvals /silences /new/silence /jobs /jobs/1"
    " /sources /sources/prod /checks /heartbeats/order-export /monitors /drift /rules"
    " /rules/free-disk-space /channels /channels/chat /new/channels?kind=email /routing"
    " /on-call /rotas/shop /people/p2 /my-shifts"
    " /escalations/unanswered /audit /secrets /users /account"
)

expect.set_options(timeout=30_000)


@pytest.fixture
def demo(new_instance):
    instance = new_instance(command=DEMO).start()
    eventually(lambda: instance.items("/jobs?schedule=tidy-uploads"))
    return instance


def press(within, label):
    within.get_by_role("button", name=label, exact=True).click()


def sign_in(page, demo):
    page.goto(re.search(r"http\S+/sign-in/link/\S+", demo.output)[0])
    page.get_by_role("button").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Overview")


def serious_findings(page):
    violations = Axe().run(page).response["violations"]
    return [
        (page.url, violation["id"], node["html"][:120])
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]


def test_a_night_on_call(demo, page):
    sign_in(page, demo)
    choose_a_password_and_come_back(page)
    acknowledge(page, demo)
    silence_the_storm(page, demo)
    edit_a_rule(page, demo)
    send_a_test(page, demo)
    approve_the_fix(page, demo)

    done = {entry["action"] for entry in demo.items("/audit?actor=@admin")}
    assert {"alert.acknowledge", "alert.silence.create", "alert.rule.update"} <= done


def choose_a_password_and_come_back(page):
    page.get_by_role("link", name="Choose a password").click()
    page.get_by_label("New password").fill("a long enough password")
    press(page, "Set password")
    press(page, "Sign out")
    assert serious_findings(page) == []
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill("a long enough password")
    page.keyboard.press("Enter")
    expect(page).to_have_title(re.compile(r"^\(\d+\) Overview"))


def acknowledge(page, demo):
    page.goto(f"{demo.url}/alerts?severity=critical")
    page.get_by_label("Select all").check()
    press(page, "Acknowledge selected")
    expect(page.get_by_text("Acknowledged 2 of 2.")).to_be_visible()
    assert demo.items("/alerts?host=db-1")[0]["acknowledged_by"] == "@admin"


def silence_the_storm(page, demo):
    page.goto(f"{demo.url}/alerts?host=checkout-01")
    page.get_by_role("link", name="Silence", exact=True).click()
    expect(page.get_by_text("It covers 1 firing alert,")).to_be_visible()
    page.get_by_label("Matchers").fill("name=PodCrashLooping")
    expect(page.get_by_text("It covers 24 firing alerts")).to_be_visible()
    press(page, "4h")
    press(page, "Start silence")
    expect(page.get_by_text("name=PodCrashLooping")).to_be_visible()
    assert demo.items("/alerts?host=checkout-24")[0]["silenced"]


def edit_a_rule(page, demo):
    page.goto(f"{demo.url}/rules/file-a-ticket")
    page.get_by_label("When", exact=True).fill("event.nmae == 'NodeDown'")
    expect(page.locator("#matches")).to_contain_text("nmae")
    page.get_by_label("When", exact=True).fill("event.name == 'NodeDown'")
    expect(page.locator("#matches")).to_contain_text("node-7")
    press(page, "Run backtest")
    expect(page.locator("#backtest")).to_contain_text("NodeDown")
    assert serious_findings(page) == []
    press(page, "Save")
    expect(page.get_by_text("Saved file-a-ticket.")).to_be_visible()
    assert demo.get("/rules/file-a-ticket")["when"] == "event.name == 'NodeDown'"


def send_a_test(page, demo):
    page.goto(f"{demo.url}/channels/pager")
    press(page, "Send test")
    expect(page.get_by_role("listitem").filter(has_text="test")).to_contain_text("delivered")


def approve_the_fix(page, demo):
    page.goto(f"{demo.url}/approvals")
    press(page, "Approve")
    expect(page.get_by_text("Removing the logs of 5 days ago")).to_be_visible()
    expect(page.get_by_text("succeeded", exact=True)).to_be_visible()


def test_every_page_is_accessible_and_fits(demo, page):
    sign_in(page, demo)

    findings = []
    for path in PAGES.split():
        assert page.goto(demo.url + path).ok, path
        for width, scheme in ((1280, "light"), (390, "dark")):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate("document.documentElement.scrollWidth") <= width, path
            findings += serious_findings(page)
    assert findings == []


def test_the_demo_refuses_a_real_instances_folder(tmp_path):
    (tmp_path / "master.key").write_text("a real key")

    result = subprocess.run([*DEMO, "--data-dir", tmp_path], capture_output=True, text=True)
    assert result.returncode != 0
    assert "holds a real instance" in result.stderr
