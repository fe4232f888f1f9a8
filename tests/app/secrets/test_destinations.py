"""A stored secret cannot be read by sending it to a server of one's own."""

import json

import pytest

NAME, VALUE = "TOCSIN_SECRET_X", "a-value-that-is-long-enough"


@pytest.fixture
def operator(world):
    return world.token_for("operator")


def goalert(url, name="out"):
    return {"name": name, "kind": "goalert", "url": url, "token_ref": NAME}


@pytest.mark.parametrize("kind", ["goalert", "ntfy", "topic", "telegram", "pagerduty", "email"])
def test_a_new_channel_cannot_take_anothers_secret_to_a_chosen_server(
    world, receiver, operator, kind
):
    world.store_secret("X", "1:" + "a" * 30 if kind == "telegram" else "a" * 32)
    mail = {"host": "127.0.0.1", "from": "a@example.com", "to": ["b@example.com"], "username": "a"}
    fields = {
        "goalert": {"url": receiver.url, "token_ref": NAME},
        "ntfy": {"url": receiver.url, "topic": "a", "token_ref": NAME},
        "topic": {"kind": "ntfy", "url": receiver.url, "topic_ref": NAME},
        "telegram": {"url": receiver.url, "chat_id": "1", "token_ref": NAME},
        "pagerduty": {"url": receiver.url, "routing_key_ref": NAME},
        "email": {**mail, "password_ref": NAME},
    }[kind]
    channel = {"name": "out", "kind": kind, **fields}
    file = {"config": {"channels": [channel]}}

    for path, body in (("/channels", channel), ("/config/apply", file)):
        refusal = world.post(path, body, token=operator, expect=422)
        assert "Someone else stored this secret" in json.dumps(refusal)
    world.post("/channels", channel)


def test_moving_a_channel_needs_its_secret_again(world, receiver, operator):
    world.store_secret("X", VALUE)
    world.post("/channels", goalert(receiver.url))
    moved = {"url": f"{receiver.url}/elsewhere"}

    world.patch("/channels/out", moved, token=operator, expect=422)
    world.patch("/channels/out", {**moved, "enabled": False}, token=operator, expect=422)
    file = {"config": {"channels": [goalert(moved["url"])]}}
    world.post("/config/apply", file, token=operator, expect=422)

    world.store_secret("X", "a value that the operator knows", token=operator)
    world.patch("/channels/out", moved, token=operator)


@pytest.mark.parametrize(
    "sent", [{"headers": {"X-Key": {"ref": NAME}}}, {"body": "{}", "body_secrets": {"key": NAME}}]
)
def test_a_new_value_for_a_secret_url_is_a_new_address_too(world, receiver, operator, sent):
    world.store_secret("X", VALUE)
    url = world.store_secret("URL", receiver.url)
    world.post("/channels", {"name": "out", "kind": "webhook", "url_ref": url, **sent})
    moved = f"{receiver.url}/elsewhere"

    world.store_secret("URL", moved, token=operator, expect=422)
    world.delete(f"/secrets/{url}", token=operator)
    world.store_secret("URL", moved, token=operator, expect=422)

    world.store_secret("X", "a value that the operator knows", token=operator)
    world.store_secret("URL", moved, token=operator)


def test_a_secret_may_go_where_it_goes_already(world, receiver, operator):
    world.store_secret("X", VALUE)
    world.post("/channels", goalert(receiver.url))

    world.patch("/channels/out", {"min_severity": "warning"}, token=operator)
    world.post("/channels", goalert(receiver.url, "second"), token=operator)


def test_uses_that_reveal_nothing_are_open_to_an_operator(world, receiver, operator):
    world.store_secret("X", "a" * 32)
    url = world.store_secret("URL", receiver.url)

    for name, fields in {
        "address": {"kind": "slack", "url_ref": url},
        "signed": {"kind": "webhook", "url": receiver.url, "secret_ref": NAME},
        # Turned off, so that no hosted service's name is looked up.
        "hosted": {"kind": "pagerduty", "routing_key_ref": NAME, "enabled": False},
    }.items():
        world.post("/channels", {"name": name, **fields}, token=operator)
