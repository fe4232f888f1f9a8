from playwright.sync_api import expect

from tests.console.test_form_controls import field, group, press, save


def test_headers_and_a_body_are_set_and_previewed(world, hook, receiver, page, site):
    world.channel(receiver, headers={"X-Team": "db"})
    page.goto(f"{site}/channels/ops")
    example = page.locator("#example")
    field(page, "Format").select_option("alertmanager")
    expect(example).to_contain_text('"version": "4"')
    field(page, "Format").select_option("tocsin")

    field(page, "Body").fill('{"text": {{ title }}}')
    expect(example).to_contain_text("This is not JSON")
    field(page, "Body").fill('{"text": "{{ alert.name }}!"}')
    expect(example).to_contain_text('"text": "DiskFull!"')
    page.locator("details:has([name=method])").evaluate("fold => fold.open = true")
    press(page, "Add header")
    header = group(page, "Header 2")
    field(header, "Name").fill("Authorization")
    field(header, "Or a secret").fill("pasted-token")
    field(header, "Prefix").fill("Bearer")
    save(page, "ops")

    hook.fire()
    world.deliver()
    [message] = receiver.accepted
    assert message.body == {"text": "DiskFull!"}
    assert message.headers["Authorization"] == "Bearer pasted-token"
    assert message.headers["X-Team"] == "db"
    assert "pasted-token" not in page.content()
