import pytest
from playwright.sync_api import sync_playwright

from tests.support.command_line import serving
from tests.support.programs import chromium
from tests.support.visitor import Visitor

# No name resolves, so the browser can reach nothing but this machine.
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


@pytest.fixture
def admin(world):
    return Visitor(world).signed_in_as("admin")


@pytest.fixture
def page():
    """A tab in Chromium. Any error in its console fails the test."""
    program, environment = chromium()
    errors = []

    def note(message):
        # A form that is refused comes back with this status.
        if message.type in ("error", "warning") and "status of 422" not in message.text:
            errors.append(f"{message.location['url']}: {message.text}")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, env=environment, args=OFFLINE)
        tab = browser.new_page(viewport={"width": 1280, "height": 800})
        tab.on("console", note)
        tab.on("pageerror", lambda error: errors.append(error.message))
        yield tab
        browser.close()
    assert errors == []


@pytest.fixture
def site(world, page):
    """Its address. The page is signed in, and its timers run only when they are told to."""
    with serving(world) as url:
        world.restart(public_url=url)
        page.clock.install()
        page.goto(world.post("/users", {"name": "admin", "role": "admin"})["link"])
        page.get_by_role("button").click()
        # A list does not refresh under the pointer.
        page.mouse.move(0, 0)
        yield url
        page.goto("about:blank")
