"""Makes the manual's pictures, from the tutorial and the demo. `scripts/pictures` runs it."""

import re
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from tests.console.conftest import OFFLINE
from tests.support.instance import Instance
from tests.support.programs import chromium
from tests.support.tutorial import ROOT, following_the_tutorial
from tests.support.waiting import eventually


def save(page, name, width, height):
    page.set_viewport_size({"width": width, "height": height})
    page.mouse.move(0, 0)
    page.screenshot(path=ROOT / "docs" / name)


def sign_in(page, instance):
    link = re.search(r"\S+/sign-in/link/\S+", instance.output)[0]
    page.goto(instance.url + urlsplit(link).path)
    page.get_by_role("button").click()


def choose_a_password(page):
    """Until then, the Overview asks for one."""
    page.get_by_role("link", name="Choose a password").click()
    page.wait_for_selector("input[type=password]")
    for field in page.locator("input[type=password]").all():
        field.fill("a password for the picture")
    with page.expect_navigation():
        field.press("Enter")


def picture_the_tutorial(page, folder):
    with following_the_tutorial(folder) as reader:
        reader.types("mktemp", "PAGES=", "paging.yaml", "ShopDown")
        page.goto(reader.gets("PAGES", "Critical: ShopDown")["click"])
        save(page, "images/acknowledge.png", 375, 400)

        reader.types("resolved", "check()", "channels add", "fix.yaml", "touch")
        page.goto(reader.gets("APPROVALS", "waiting for approval")["click"])
        save(page, "images/approve.png", 375, 505)
        page.get_by_role("button", name="Approve").click()

        reader.gets("PAGES", "Critical: BackupStuck")
        reader.types("jobs logs")
        reader.gets("PAGES", "Resolved: BackupStuck")
        reader.types("touch")
        reader.gets("PAGES", "Critical: BackupStuck", count=2)
        [alert] = reader.instance.items("/alerts?name=BackupStuck&state=firing")
        sign_in(page, reader.instance)
        page.goto(f"{reader.instance.url}/alerts/{alert['id']}")
        save(page, "images/why.png", 1000, 410)


def picture_the_demo(page, folder):
    command = (sys.executable, "-m", "tocsin", "up", "--demo")
    # With a loopback address, a warning about it would head the picture. No link is followed.
    demo = Instance(folder, command, public_url="http://tocsin.example.com")
    try:
        demo.start()
        eventually(lambda: demo.items("/approvals?state=pending"))
        eventually(lambda: "None has run yet" not in str(demo.get("/status")))
        sign_in(page, demo)
        choose_a_password(page)
        page.goto(demo.url)
        save(page, "console.png", 1280, 760)
    finally:
        demo.stop()


if __name__ == "__main__":
    program, environment = chromium()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, env=environment, args=OFFLINE)
        for picture in (picture_the_tutorial, picture_the_demo):
            with tempfile.TemporaryDirectory() as folder:
                picture(browser.new_page(), Path(folder))
