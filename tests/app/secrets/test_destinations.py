"""A secret cannot be read by sending it to a server of one's own."""

import json
from functools import partial

import pytest

from api.console.forms import Form
from app.access.roles import SYSTEM
from app.delivery.channels import channels
from app.watch.monitors import workers
from tests.support.visitor import Visitor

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
        assert f"Someone else stored {NAME}" in json.dumps(refusal)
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


@pytest.fixture(params=["variable", "file", "on a worker only"])
def local_secret(request, world, monkeypatch):
    if request.param == "file":
        world.secret("X", VALUE)
        return
    monkeypatch.setenv(NAME, VALUE)
    if request.param == "on a worker only":
        world.runtime.run(partial(workers.beat, queues=["deliveries"]))
        monkeypatch.delenv(NAME)


def check(*targets, **fields):
    headers = {"X-Key": {"ref": NAME}}
    return {"name": "site", "kind": "http", "targets": targets, "headers": headers, **fields}


def test_a_variable_or_a_file_cannot_go_to_a_chosen_server(world, receiver, operator, local_secret):
    own = f"{receiver.url}/own"
    world.post("/channels", goalert(receiver.url))

    def expect_refusals():
        file = {"config": {"channels": [goalert(own, "own")]}}
        for refusal in (
            world.post("/channels", goalert(own, "own"), token=operator, expect=422),
            world.post("/checks", check(own), token=operator, expect=422),
            world.post("/config/apply", file, token=operator, expect=422),
        ):
            assert f"{NAME} is set as a variable or a file" in json.dumps(refusal)

    world.patch("/channels/out", {"url": own}, token=operator, expect=422)
    world.patch("/channels/out", {"min_severity": "warning"}, token=operator)
    expect_refusals()
    world.delete("/channels/out", token=operator)
    expect_refusals()
    # The variable or the file would win over this value.
    world.store_secret("X", "a value that the operator knows", token=operator)
    expect_refusals()


def test_a_new_secret_url_does_not_move_a_variable_or_a_file(
    world, receiver, operator, local_secret
):
    url = world.store_secret("URL", receiver.url)
    sent = {"url_ref": url, "headers": {"X-Key": {"ref": NAME}}}
    world.post("/channels", {"name": "out", "kind": "webhook", **sent})

    world.store_secret("URL", f"{receiver.url}/own", token=operator, expect=422)


def test_a_secret_that_is_not_set_yet_must_be_stored_first(world, receiver, operator):
    refusal = world.post("/channels", goalert(receiver.url), token=operator, expect=422)
    assert f"Store {NAME} first" in json.dumps(refusal)

    world.store_secret("X", VALUE, token=operator)
    world.post("/channels", goalert(receiver.url), token=operator)


def test_a_check_may_lose_a_target_but_not_gain_one_or_stop_verifying(world, receiver, operator):
    world.secret("X", VALUE)
    first, second = f"{receiver.url}/a", f"{receiver.url}/b"
    world.post("/checks", check(first, second))

    world.patch("/checks/site", {"targets": [second]}, token=operator)
    world.patch("/checks/site", {"targets": [first, second]}, token=operator, expect=422)
    world.patch("/checks/site", {"verify_tls": False}, token=operator, expect=422)


def test_the_console_neither_tests_nor_previews_a_secret_at_an_edited_address(world, receiver):
    world.secret("X", VALUE)
    sent = {"url": receiver.url, "body": "{}", "body_secrets": {"key": NAME}}
    world.post("/channels", {"name": "out", "kind": "webhook", **sent})
    visitor = Visitor(world).signed_in_as("operator")
    form = Form("channels", {}, {})
    form.show(*channels.editable(world.runtime, SYSTEM, "out"))
    edited = {**form.texts, "url": f"{receiver.url}/own", "then": "test"}

    refused = visitor.post("/channels/out", edited)
    assert refused.status_code == 422 and "is set as a variable or a file" in refused.text
    assert world.queued() == []
    preview = visitor.post("/trials/message", edited).text
    assert "key" in preview and VALUE not in preview


def test_a_pasted_value_gets_a_name_that_no_worker_has_set(world, receiver, monkeypatch):
    with monkeypatch.context() as on_worker:
        on_worker.setenv("TOCSIN_SECRET_OUT_TOKEN", VALUE)
        world.runtime.run(partial(workers.beat, queues=["deliveries"]))
    form = {"name": "out", "kind": "goalert", "url": receiver.url, "token_ref.paste": "my-own-key"}

    Visitor(world).signed_in_as("operator").post("/new/channels", form)
    assert world.get("/channels/out")["token_ref"] == "TOCSIN_SECRET_OUT_TOKEN_2"
