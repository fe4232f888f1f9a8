"""What a newcomer meets in forms and lists."""

import pytest
from playwright.sync_api import expect

from tests.support.visitor import Visitor


def stored_secrets(world):
    return sorted(one["name"] for one in world.items("/secrets"))


def save(page):
    page.get_by_role("button", name="Save", exact=True).click()


def test_a_channels_address_is_in_view(page, site):
    for kind, label in {"email": "To", "telegram": "Chat ID", "slack": "Webhook URL"}.items():
        page.goto(f"{site}/new/channels?kind={kind}")
        expect(page.get_by_label(label, exact=True)).to_be_visible()


def test_a_check_says_what_its_targets_look_like(admin):
    assert "db.lan:5432" in admin.text("/new/checks")
    assert "https://shop.lan/health" in admin.text("/new/checks?kind=http")


@pytest.mark.parametrize("history", ["pasted", "shared", "in a file", "named by hand"])
def test_a_pasted_secret_is_deleted_once_it_is_replaced(world, receiver, page, site, history):
    old = world.store_secret("OWN" if history == "named by hand" else "CHAT_URL", receiver.url)
    channel = {"name": "chat", "kind": "discord", "url_ref": old}
    world.post("/channels", channel)
    if history == "shared":
        world.post("/channels", {"name": "other", "kind": "teams", "url_ref": old})
    if history == "in a file":
        world.post("/config/apply", {"config": {"channels": [channel]}})

    page.goto(f"{site}/channels/chat")
    page.get_by_label("Webhook URL").fill(f"{receiver.url}/new")
    save(page)

    expect(page.get_by_text("Saved chat.")).to_be_visible()
    new = world.get("/channels/chat")["url_ref"]
    assert stored_secrets(world) == ([new] if history == "pasted" else sorted([old, new]))


def test_an_interval_shows_its_next_times(page, site):
    for section, label in (("schedules", "Every"), ("heartbeats", "Period")):
        page.goto(f"{site}/new/{section}")
        page.get_by_label(label, exact=True).fill("2")
        page.clock.run_for(1000)

        expect(page.get_by_text("Every 2h")).to_be_visible()
        expect(page.locator(".next-times li")).to_have_count(3)


def test_a_viewer_sees_an_intervals_next_times_too(world):
    viewer = Visitor(world).signed_in_as("viewer")

    assert "Every 5m" in viewer.post("/trials/interval", {"every": "5m"}).text


def test_the_overview_names_fields_as_the_forms_do(world, ops, admin):
    world.post("/escalations", {"name": "nag", "steps": [{"after": "1m", "channels": ["ops"]}]})
    world.rule(when="event.status == 'resolved'")

    overview = admin.text("/")

    assert "“Lowest severity”" in overview
    assert "Change its “On”." in overview
    assert "<code>tocsin beat</code>" in overview
    assert "`" not in overview


def test_users_are_found_by_name(world, admin):
    for name in ("p1-db", "p2-web", "p3_db"):
        world.post("/users", {"name": name, "role": "viewer"})

    def found(text):
        page = admin.text(f"/users?of=users&find={text}")
        return [name for name in ("p1-db", "p2-web", "p3_db") if name in page]

    assert found("DB") == ["p1-db", "p3_db"]
    assert found("_") == ["p3_db"]
    assert "None match." in admin.text("/users?of=users&find=%00")


def test_a_monitors_form_marks_every_wrong_field(world):
    fields = {"threshold": "many", "duration": "soon"}

    refusal = Visitor(world).signed_in_as("operator").post("/monitors/worker-stopped", fields)

    assert refusal.text.count("aria-invalid=true") == 2
    assert "Write a number." in refusal.text


def test_a_rota_with_no_one_to_choose_says_so(admin):
    assert '<option value="" selected>There are none yet</option>' in admin.text("/new/rotas")


def test_a_monitor_that_is_ok_does_not_state_its_fault_as_a_fact(world, admin):
    world.sweep("monitors")
    listed = admin.text("/monitors")

    assert "Watches for: A sweep is late." in listed
    assert "`" not in listed and "1 items" not in listed
