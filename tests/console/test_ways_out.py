"""Chromium. A lock-out, an old link and an orphaned alert each come to an end."""

import json

import pytest
from playwright.sync_api import expect

from tests.console.test_form_controls import press
from tests.support.actions import tofu
from tests.support.visitor import Visitor

FIRST, SECOND = "the first long password", "the second long password"


@pytest.fixture
def tab(page, site):
    """Unlike `page`, it may get refusals. The admin has the password FIRST, and is signed out."""
    page.goto(f"{site}/account")
    set_password(page, FIRST)
    tab = page.context.browser.new_page()
    tab.goto(f"{site}/account")
    return tab


def set_password(page, password):
    page.get_by_label("New password").fill(password)
    press(page, "Set password")
    expect(page.locator(".notice.good[role=status]")).to_be_visible()


def sign_in(page, password):
    page.get_by_label("Name").fill("admin")
    page.get_by_label("Password").fill(password)
    press(page, "Sign in")


def test_a_password_set_by_link_ends_a_lock_out(world, tab):
    for _ in range(5):
        Visitor(world, "127.0.0.1").sign_in("admin", "a guess")
    sign_in(tab, FIRST)
    expect(tab.get_by_role("alert")).to_contain_text("Too many")

    tab.goto(world.post("/users/1/link")["link"])
    press(tab, "Sign in as admin")
    set_password(tab, SECOND)
    press(tab, "Sign out")
    sign_in(tab, SECOND)
    expect(tab.get_by_role("heading", level=1)).to_have_text("Overview")


def test_a_new_password_cancels_an_unused_link(world, tab):
    link = world.post("/users/1/link")["link"]
    sign_in(tab, FIRST)
    tab.get_by_label("Current password").fill(FIRST)
    set_password(tab, SECOND)
    press(tab, "Sign out")

    tab.goto(link)
    expect(tab.locator("body")).to_contain_text("has expired")
    expect(tab.get_by_role("button", name="Sign in as admin")).to_have_count(0)


def test_a_drift_alert_ends_with_its_workspace(world, page, site):
    world.post("/workspaces", {"name": "net", "path": "/srv/net"})
    world.start_job(tofu("plan"))
    world.sql(
        "UPDATE jobs SET state = 'succeeded', finished_at = tocsin_now(), is_unreported = true,"
        " result = %(drift)s",
        drift=json.dumps({"has_changes": True, "counts": {"add": 1}, "resources": []}),
    )
    world.sweep("outcomes")
    page.goto(f"{site}/alerts/1")
    expect(page.get_by_role("button", name="Acknowledge", exact=True)).to_be_visible()

    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{site}/workspaces/net")
    press(page, "Delete")
    expect(page.get_by_text("Deleted net.")).to_be_visible()
    world.sweep("outcomes")
    page.goto(f"{site}/alerts/1")
    expect(page.locator("main")).to_contain_text("Its workspace net was deleted")
    expect(page.get_by_role("button", name="Acknowledge", exact=True)).to_have_count(0)
