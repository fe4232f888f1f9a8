"""The manual's recipes, applied as they are written, against each service's documented rules."""

import re
from pathlib import Path

import pytest

from tests.support.contacts import add_person, deliver_after, page

PAGE = (Path(__file__).parents[2] / "docs/webhook-recipes.md").read_text()
RECIPES = dict(re.findall(r"^## (.+?)\n.*?```yaml\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL))
AWKWARD = '"\\ @channel <!here> <users/all> [a](https://a.example) ' + "😀" * 2000
TOKEN, USER = "t" * 30, "u" * 30


def mattermost(sent):
    text = sent.body["text"]
    assert (sent.method, sent.path) == ("POST", "/hooks/key")
    assert len(text) <= 16_383
    assert not re.search(r"@\w|<!here>|\[a\]\(", text)
    return text


def google_chat(sent):
    assert (sent.method, sent.path) == ("POST", "/v1/spaces/A/messages?key=k&token=t")
    assert list(sent.body) == ["text"]
    assert len(sent.raw) <= 32_000
    assert "<" not in sent.body["text"]
    return sent.body["text"]


def matrix(sent):
    assert sent.method == "PUT"
    assert re.fullmatch(r"/_matrix/client/v3/rooms/![^/]+/send/m.room.message/[\w-]+", sent.path)
    assert sent.headers["Authorization"] == f"Bearer {TOKEN}"
    assert (sent.body["msgtype"], sent.body["m.mentions"]) == ("m.text", {})
    assert len(sent.raw) < 65_536
    return sent.body["body"]


def pushover(sent):
    body = sent.body
    assert (sent.method, sent.path) == ("POST", "/1/messages.json")
    assert (body["token"], body["user"]) == (TOKEN, USER)
    for field, longest in {"title": 250, "message": 1024, "url": 512}.items():
        assert 0 < len(body[field]) <= longest
    assert body["priority"] == {"Critical": 1, "Resolved": -1}.get(body["title"][:8], 0)
    return f"{body['title']} {body['url']}"


SERVICES = {
    "Mattermost": mattermost,
    "Google Chat": google_chat,
    "Matrix": matrix,
    "Pushover": pushover,
}


@pytest.fixture
def apply_recipe(world, cli, receiver):
    world.secret("MATTERMOST_URL", f"{receiver.url}/hooks/key")
    world.secret("GOOGLE_CHAT_URL", f"{receiver.url}/v1/spaces/A/messages?key=k&token=t")
    for name, value in {
        "MATRIX_TOKEN": TOKEN,
        "PUSHOVER_TOKEN": TOKEN,
        "PUSHOVER_USER": USER,
    }.items():
        world.secret(name, value)

    def apply(service):
        Path("recipe.yaml").write_text(re.sub(r"https://[^/]+", receiver.url, RECIPES[service]))
        cli("config apply", "recipe.yaml")
        return world.items("/channels")[0]["name"]

    return apply


@pytest.mark.parametrize("service", RECIPES)
def test_a_recipe_sends_what_its_service_takes(world, hook, receiver, apply_recipe, service):
    name = apply_recipe(service)
    world.post(f"/channels/{name}/test")
    world.deliver()
    for change in (hook.fire, hook.resolve):
        change(severity="critical", host="@all", summary=AWKWARD)
        world.advance("2m")
        world.deliver()

    test, fired, resolved = map(SERVICES[service], receiver.attempts)
    assert "Test message" in test
    assert re.search(r"Critical.*DiskFull.*/alerts/\d+", fired, re.DOTALL)
    assert "Resolved" in resolved
    assert {one.headers["Content-Type"] for one in receiver.attempts} == {"application/json"}


def test_matrix_gets_one_transaction_id_for_each_message(world, receiver, apply_recipe):
    apply_recipe("Matrix")
    receiver.answer = lambda _: 200 if len(receiver.attempts) > 1 else 502
    for _ in range(2):
        world.post("/channels/matrix/test")
        world.deliver()
        world.advance("1m")
        world.deliver()

    failed, retried, second = (one.path for one in receiver.attempts)
    assert failed == retried != second


@pytest.mark.parametrize("service", ["Matrix", "Pushover"])
def test_an_export_names_the_secrets_and_applies_unchanged(world, cli, apply_recipe, service):
    name = apply_recipe(service)
    before = world.get(f"/channels/{name}")

    exported = cli("config export")
    world.delete(f"/channels/{name}")
    Path("exported.yaml").write_text(exported)
    cli("config apply", "exported.yaml")

    after = world.get(f"/channels/{name}")
    assert TOKEN not in exported + cli("channels", "preview", name)
    for field in ("url", "headers", "body", "body_secrets"):
        assert after[field] == before[field]


def test_pushover_serves_contacts_as_the_manual_says(world, hook, receiver, apply_recipe):
    channel = world.get(f"/channels/{apply_recipe('Pushover')}")
    body = channel["body"].replace("{", '{"user": "{{ recipient.to }}",', 1)
    changes = {"body": body, "body_secrets": {"token": channel["body_secrets"]["token"]}}
    world.delete("/channels/pushover")
    world.channel(receiver, "pushover", url=channel["url"], min_severity=None, **changes)
    add_person(world, channel="pushover", to=USER)
    alert_id = page(world, hook)

    deliver_after(world)

    [sent] = receiver.accepted
    pushover(sent)
    world.visit(sent.body["url"], "", action="acknowledge")
    assert world.get(f"/alerts/{alert_id}")["acknowledged_by"] == "p1"
