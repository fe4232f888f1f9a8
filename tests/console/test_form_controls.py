"""The settings forms, filled in with Chromium as a person would."""

import subprocess
from datetime import UTC, datetime

from playwright.sync_api import expect

from api.console.editing import EDITABLE
from tests.support.actions import shell


def press(within, label):
    within.get_by_role("button", name=label, exact=True).click()


def field(within, label):
    return within.get_by_label(label, exact=True)


def group(within, label):
    return within.get_by_role("group", name=label, exact=True)


def save(page, name):
    press(page, "Save")
    expect(page.get_by_text(f"Saved {name}.")).to_be_visible()


def expect_problem(control, text):
    expect(control).to_have_attribute("aria-invalid", "true")
    expect(control.locator("xpath=ancestor::div[contains(@class, 'field')][1]")).to_contain_text(
        text
    )


def test_saving_an_untouched_form_changes_nothing(world, receiver, ops, page, site):
    world.channel(receiver, "quiet", min_severity=None, group_by=[], timeout="1s500ms")
    chat = {"name": "chat", "kind": "slack", "url_ref": world.secret("CHAT", receiver.url)}
    world.post("/channels", {**chat, "group_by": None, "template": "a\r\nb\n"})
    odd = shell("sh", "-c", "echo one\necho two", "", " no ") | {"env": {"A": "", "B": " b\n"}}
    world.job_rule(odd, when="true\n", cooldown=None, daily_cap=None)
    steps = [{"after": "1h30m", "channels": ["quiet", "ops"]}]
    world.post("/escalations", {"name": "db", "steps": steps})
    matchers = [{"field": "host", "op": "=~", "value": " a,b"}]
    world.post(
        "/windows", {"name": "w", "cron": "0 3 * * *", "until": "6:00", "matchers": matchers}
    )
    world.post("/sources", {"name": "am", "kind": "alertmanager", "watchdog": None})
    world.post("/sources", {"name": "own", "kind": "generic", "mapping": {"name": "body.n"}})
    before = world.get("/config"), world.items("/audit")

    for section in EDITABLE:
        for item in world.items(f"/{section}"):
            page.goto(f"{site}/{section}/{item['name']}")
            assert "null" not in page.locator("#item").inner_text().lower()
            press(page, "Save")
            expect(page.get_by_text("Nothing was changed.")).to_be_visible()
    assert (world.get("/config"), world.items("/audit")) == before


def test_steps_are_added_moved_and_removed(world, ops, pager, page, site):
    page.goto(f"{site}/new/escalations")
    field(page, "Name").fill("db")
    for number, amount, unit, channel in ((1, "2", "hours", "pager"), (2, "10", "minutes", "ops")):
        press(page, "Add step")
        step = group(page, f"Step {number}")
        expect(field(step, "After")).to_be_focused()
        field(step, "After").fill(amount)
        field(step, "Unit").select_option(label=unit)
        field(step, channel).check()
    press(page, "Move up step 2")
    expect(field(group(page, "Step 1"), "After")).to_have_value("10")
    press(page, "Add step")
    field(group(page, "Step 3"), "After").fill("soon")
    press(page, "Save")

    expect_problem(field(group(page, "Step 3"), "After"), "Write a number")
    press(page, "Remove step 3")
    expect(group(page, "Step 3")).to_have_count(0)
    save(page, "db")
    saved = [(step["after"], step["channels"]) for step in world.get("/escalations/db")["steps"]]
    assert saved == [("10m", ["ops"]), ("2h", ["pager"])]


def test_a_check_takes_plain_lists_and_labels(world, receiver, page, site):
    page.goto(f"{site}/new/checks")
    field(page, "Kind").select_option("http")
    field(page, "Expect status").fill("200, 2040")
    field(page, "Targets").fill("shop.example")
    page.get_by_text("More settings").click()
    press(page, "Add label")
    field(group(page, "Label 1"), "Name").fill("team")
    press(page, "Save")

    expect_problem(page.locator("#field-name"), "This is needed.")
    expect_problem(field(page, "Expect status"), "“2040”: Write a number from 100 to 599.")
    expect_problem(field(page, "Targets"), "https:// or http://")
    expect_problem(field(page, "Value"), "This cannot be empty.")
    page.locator("#field-name").fill("shop")
    field(page, "Expect status").fill("200, 204")
    field(page, "Targets").fill(f"http://127.0.0.1:{receiver.port}/")
    field(page, "Value").fill("db")
    save(page, "shop")
    check = world.get("/checks/shop")
    assert (check["expect_status"], check["labels"]) == ([200, 204], {"team": "db"})


def test_a_window_is_picked_by_day_and_shows_its_next_times(world, page, site):
    world.set_clock(datetime(2020, 1, 1, tzinfo=UTC))
    zone = {"timezoneId": "Europe/Paris"}
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", zone)
    page.goto(f"{site}/new/windows")
    expect(field(page, "Time zone")).to_have_value("Europe/Paris")
    field(page, "Name").fill("night")
    field(page, "Sat").check()
    field(page, "at").fill("02:30")
    expect(field(page, "Schedule")).to_have_value("30 2 * * 6")
    expect(page.locator(".next-times")).to_contain_text("Sat 4 Jan 2020, 02:30 CET")
    press(page, "Save")

    expect(page.locator("#item")).to_contain_text("Give either “For” or “Until”.")
    expect_problem(field(page, "Matchers"), "or tick “Silence everything”")
    expect(field(page, "Sat")).to_be_checked()
    field(page, "Matchers").fill("host=web-01")
    field(page, "Until").fill("06:00")
    save(page, "night")
    assert world.get("/windows/night")["timezone"] == "Europe/Paris"


def test_a_guardrail_is_turned_off_with_a_box(world, page, site):
    page.goto(f"{site}/new/rules?action.kind=shell&name=fix&when=true")
    press(page, "Save")
    expect_problem(field(page, "Command"), "Give the command")

    field(page, "Command").fill("sh -c 'echo a b'")
    page.locator("[name='cooldown.instead']").check()
    save(page, "fix")
    rule = world.get("/rules/fix")
    assert (rule["cooldown"], rule["daily_cap"]) == (None, 10)
    assert rule["action"]["argv"] == ["sh", "-c", "echo a b"]


def test_an_edit_is_merged_with_one_made_meanwhile(world, ops, page, site):
    world.rule()
    page.goto(f"{site}/rules/route")
    field(page, "When").fill("false")
    world.patch("/rules/route", {"cooldown": "5m"})
    press(page, "Save")

    expect(page.locator("#refusal")).to_contain_text("Someone else changed this")
    assert world.get("/rules/route")["when"] == "true"
    save(page, "route")
    rule = world.get("/rules/route")
    assert (rule["when"], rule["cooldown"]) == ("false", "5m")

    world.patch("/rules/route", {"cooldown": "6m"})
    press(page, "Save")
    expect(page.locator("#refusal")).to_be_visible()
    page.reload()
    expect(page.locator("#refusal")).to_have_count(0)


def test_a_rules_previews_say_what_would_happen(world, hook, ops, page, site):
    hook.fire()
    world.rule()
    page.goto(f"{site}/rules/route")
    press(page, "Run backtest")
    expect(page.locator("#backtest")).to_contain_text("Pages")

    field(page, "When").fill("int(event.labels.replicas) < 2")
    expect(page.locator("#backtest")).to_contain_text("The rule has changed.")
    expect(page.locator("#matches")).to_contain_text("Those would be sent too")
    expect(page.locator("#matches .good")).to_have_count(0)


def test_a_pasted_url_is_stored_tested_and_never_shown(world, receiver, page, site):
    url = f"{receiver.url}/services/first-private-path"
    page.goto(f"{site}/new/channels")
    field(page, "Kind").select_option("slack")
    expect(page.locator("#item")).to_contain_text("Incoming Webhooks")
    expect(page.locator("#example blockquote")).to_contain_text("DiskFull")
    field(page, "Webhook URL").fill(url)
    press(page, "Save")
    expect_problem(field(page, "Name"), "This is needed.")
    assert "private-path" not in page.content()

    field(page, "Name").fill("chat")
    press(page, "Save and send test")
    expect(page.get_by_text("Saved chat. A test message")).to_be_visible()
    world.deliver()
    assert world.get("/channels/chat")["url_ref"] == "TOCSIN_SECRET_CHAT_URL"

    field(page, "Webhook URL").fill("not a URL")
    press(page, "Save")
    expect_problem(field(page, "Webhook URL"), "The URL must")
    assert [one["name"] for one in world.items("/secrets")] == ["TOCSIN_SECRET_CHAT_URL"]

    field(page, "Webhook URL").fill(url.replace("first", "second"))
    press(page, "Save and send test")
    expect(page.get_by_text("Saved chat. A test message")).to_be_visible()
    world.advance("1m")
    world.deliver()
    paths = [one.path for one in receiver.accepted]
    assert paths == ["/services/first-private-path", "/services/second-private-path"]
    assert "private-path" not in page.content() + world.dump()


def test_a_pagers_form_proposes_grouping(world, receiver, page, site):
    page.goto(f"{site}/new/channels")
    field(page, "Kind").select_option("pagerduty")
    expect(field(page, "Group by")).to_have_value("name, labels.namespace")
    field(page, "Kind").select_option("slack")
    expect(field(page, "Group by")).to_have_value("")

    field(page, "Kind").select_option("goalert")
    field(page, "Token").fill("a-key-of-the-service")
    field(page, "URL").fill(receiver.url)
    field(page, "Name").fill("phone")
    save(page, "phone")
    assert world.get("/channels/phone")["group_by"] == ["name", "labels.namespace"]


def test_deleting_a_channel_says_what_it_drops(hook, ops, page, site):
    hook.fire("First")
    hook.fire("Second")
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))

    page.goto(f"{site}/channels/ops")
    press(page, "Delete")
    expect(page.get_by_text("Undelivered messages that were dropped: 2.")).to_be_visible()
    assert asked == ["Delete channel ops? This drops its 2 undelivered messages."]


def test_rotating_says_that_a_token_from_a_secret_stays(world, page, site):
    reference = world.secret("OWN", "a-hook-token-of-enough-characters")
    world.post("/sources", {"name": "own", "kind": "generic", "token_ref": reference})
    page.on("dialog", lambda dialog: dialog.accept())

    page.goto(f"{site}/sources/own")
    press(page, "Rotate signing secret")
    expect(
        page.get_by_text(f"still works: to replace it, change the secret {reference}")
    ).to_be_visible()


def test_the_snippet_of_a_source_that_needs_a_signature_signs(world, page, site):
    source = world.post("/sources", {"name": "own", "kind": "generic", "require_signature": True})
    page.goto(f"{site}/sources/own")
    expect(group(page, "The signing secret")).to_have_text(source["signing_secret"])

    snippet = group(page, "The snippet").inner_text()
    subprocess.run(["sh", "-c", snippet], check=True, env={"PATH": "/usr/bin:/bin"})
    assert [alert["name"] for alert in world.items("/alerts")] == ["BackupFailed"]


def test_a_rota_has_ordered_people_and_hours_inside_its_layers(world, page, site):
    for name in ("p1", "p2"):
        world.post("/people", {"name": name})
    page.goto(f"{site}/new/rotas")
    field(page, "Name").fill("db")
    field(page, "Person 1").select_option("p2")
    press(page, "Add person")
    field(page, "Person 2").select_option("p1")
    field(page, "Starts").fill("2027-01-04T09:00")
    field(page, "Shift").fill("7d")
    press(page, "Add hours")
    field(page, "sat").check()
    field(page, "Until").fill("25:00")
    press(page, "Save")

    expect_problem(field(page, "Until"), "Write a time")
    field(page, "Until").fill("17:00")
    save(page, "db")
    [layer] = world.get("/rotas/db")["layers"]
    assert (layer["people"], layer["starts"]) == (["p2", "p1"], "2027-01-04T09:00")
    assert layer["during"] == [{"days": ["sat"], "from": "00:00", "until": "17:00"}]
    press(page, "Save")
    expect(page.get_by_text("Nothing was changed.")).to_be_visible()


def test_a_small_form_keeps_what_was_typed_and_marks_its_field(page, site):
    page.goto(f"{site}/users")
    form = page.locator("form[action='/users/tokens']")
    form.locator("[name=name]").fill("not a name")
    form.locator("[name=role]").select_option("operator")
    form.get_by_role("button").click()

    expect(form.get_by_role("alert")).to_contain_text("Name: Use up to 63 letters")
    expect(form.locator("[name=name]")).to_have_attribute("aria-invalid", "true")
    expect(form.locator("[name=name]")).to_have_value("not a name")
    expect(form.locator("[name=role]")).to_have_value("operator")
