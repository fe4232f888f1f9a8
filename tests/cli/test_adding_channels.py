"""On the local instance, `channels add` asks for a channel's secrets and stores them."""

from pathlib import Path

import pytest

from tocsin.local.instance import LocalInstance


@pytest.fixture
def add(cli, world, receiver, tmp_path, monkeypatch):
    LocalInstance(cli.environment["TOCSIN_URL"], str(world.settings["secrets_dir"])).announce(
        tmp_path
    )
    cli.environment["TOCSIN_TOKEN"] = world.token_for("operator")
    # No worker runs here, so nothing would send the test message.
    monkeypatch.setattr("tocsin.commands.channels._send_test", lambda *_: None)

    def add(*more, **options):
        words = f"channels add pager --kind pagerduty --url {receiver.url}"
        return cli(words, *more, input="a-routing-key\n", **options)

    return add


def test_an_operator_can_send_a_token_to_a_server_of_their_own(add, world, hook, receiver):
    add()

    hook.fire(severity="critical")
    world.deliver()
    assert [one.body["routing_key"] for one in receiver.accepted] == ["a-routing-key"]


def test_a_name_that_a_file_or_a_stored_secret_has_is_left_alone(add, world):
    name = world.secret("PAGER_ROUTING_KEY", "in a file")
    world.call("PUT", f"/secrets/{name}_2", {"value": "stored already"})

    add()

    assert world.get("/channels/pager")["routing_key_ref"] == f"{name}_3"
    assert Path(world.settings["secrets_dir"], name).read_text() == "in a file"


def test_a_refused_channel_leaves_no_secret(add, world):
    add("--fallback", "absent", code=1)

    assert world.items("/secrets") == []
