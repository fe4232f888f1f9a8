"""Every item's page shows its state and history, and then its settings."""

import re

import pytest
from playwright.sync_api import expect

from app.reports import item_history
from tests.support.actions import playbook, shell, tofu


@pytest.fixture
def histories(world, hook, ops, receiver, tmp_path):
    """By the path of an item, something that its history must show."""
    world.rule(when="event.name == 'Routed'")
    world.channel(receiver, "phone", min_severity=None)
    steps = [{"after": "1m", "channels": ["phone"]}]
    world.post("/escalations", {"name": "up", "when": "event.name == 'Routed'", "steps": steps})
    muting = {"while_firing": "event.name == 'Routed'", "inhibit": "event.name == 'Muted'"}
    world.post("/inhibitions", {"name": "mute", **muting})
    world.post("/netgroups", {"name": "here", "prefixes": ["127.0.0.0/8"]})
    check = {"name": "web", "kind": "http", "targets": [receiver.url], "expect_status": [418]}
    world.post("/checks", {**check, "threshold": 1})
    beat = world.post("/heartbeats", {"name": "backup", "period": "1h"})
    matchers = [{"field": "host", "value": "db"}]
    world.post("/windows", {"name": "w", "cron": "0 2 * * *", "for": "1h", "matchers": matchers})
    world.post("/workspaces", {"name": "net", "path": str(tmp_path)})
    world.post("/projects", {"name": "infra", "path": str(tmp_path)})
    world.post("/schedules", {"name": "tidy", "every": "1d", "action": shell("true")})

    hook.fire("Routed")
    hook.fire("Muted")
    world.advance("2m")
    for sweep in ("escalation", "checks"):
        world.sweep(sweep)
    world.send("GET", f"{beat['ping_path']}/3", b"", {})
    world.post("/schedules/tidy/run")
    world.start_job(tofu("plan"))
    world.start_job(playbook())
    return {
        "/sources/prod": "Its events inhibited Muted",
        "/channels/phone": "alert 1",
        "/rules/route": "What it decided notified Routed",
        "/checks/web": "1 down",
        "/heartbeats/backup": "Its alerts",
        "/windows/w": "Its occurrences scheduled",
        "/schedules/tidy": "Job 1",
        "/workspaces/net": "Job 2",
        "/projects/infra": "Job 3",
        "/escalations/up": "escalation to phone",
        "/inhibitions/mute": "(inhibition mute)",
        "/netgroups/here": "inhibited Muted",
        "/monitors/worker-stopped": "It has not fired",
    }


def test_every_kind_shows_its_history_above_its_settings(histories, page, site):
    for path, expected in histories.items():
        page.goto(site + path)
        live = page.locator("#live")
        assert "".join(expected.split()) in "".join(live.inner_text().split()), path
        save = page.get_by_role("button", name="Save", exact=True)
        assert live.bounding_box()["y"] < save.bounding_box()["y"], path


def test_a_rules_history_leads_back_past_other_events(world, hook, ops, admin, monkeypatch):
    monkeypatch.setattr(item_history, "EVENTS_SEARCHED", 3)
    world.rule(when="event.name == 'Needle'")
    hook.fire("Needle")
    hook.receipts([{"name": f"Hay{number}"} for number in range(5)])

    first = admin.text("/rules/route")
    assert "No event has matched" not in first
    older = re.search(r'href="([^"]+)">Older', first)[1].replace("&amp;", "&")
    assert 'href="/events/1"' in admin.text(older)


def test_a_monitor_is_changed_on_its_page(world, page, site):
    page.goto(f"{site}/monitors")
    page.get_by_role("link", name="worker-stopped").click()
    page.get_by_label("For at least").fill("3")
    page.get_by_label("Unit").select_option("minutes")
    page.get_by_role("button", name="Save").click()

    expect(page.get_by_text("Saved worker-stopped.")).to_be_visible()
    assert world.get("/monitors/worker-stopped")["duration"] == "3m"


def test_a_monitors_page_keeps_a_bad_value_and_says_what_is_wrong(admin):
    refused = admin.post("/monitors/worker-stopped", {"duration": "soon"})

    assert refused.status_code == 422
    assert 'value="soon"' in refused.text
    assert re.search(r'id="field-duration-help"[^>]*>Write a duration', refused.text)
