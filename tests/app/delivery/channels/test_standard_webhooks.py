from base64 import b64encode

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.support.bodies import awkward_alert

NEW, OLD, OTHER = (f"whsec_{b64encode(bytes([n]) * 32).decode()}" for n in range(1, 4))


def add_channel(world, receiver, **more):
    return world.channel(
        receiver, signature="standard", secret_ref=world.secret("NEW", NEW), **more
    )


def test_the_standards_own_library_verifies_under_both_secrets(world, hook, receiver):
    add_channel(world, receiver, previous_secret_ref=world.secret("OLD", OLD))
    receiver.answer = lambda received: 429 if len(receiver.attempts) == 1 else 200
    hook.send(awkward_alert("é"))
    world.deliver()
    world.advance("3s")
    world.deliver()

    [received] = receiver.accepted
    for secret in (NEW, OLD):
        assert Webhook(secret).verify(received.raw, dict(received.headers))["event"] == "fired"
    with pytest.raises(WebhookVerificationError):
        Webhook(OTHER).verify(received.raw, dict(received.headers))
    assert len({attempt.headers["webhook-id"] for attempt in receiver.attempts}) == 1


@pytest.mark.parametrize(("status", "state"), [(410, "abandoned"), (404, "pending")])
def test_only_gone_is_permanent(world, receiver, status, state):
    add_channel(world, receiver)
    receiver.answer = lambda received: status
    world.post("/channels/ops/test")
    world.deliver()

    assert world.items("/deliveries")[0]["state"] == state


def test_a_secret_of_another_form_is_refused(world, receiver):
    spec = {"name": "ops", "kind": "webhook", "url": receiver.url, "signature": "standard"}
    assert "always signed" in world.post("/channels", spec, expect=422)["message"]

    spec["secret_ref"] = world.secret("OPS", "not base64!")
    assert "whsec_" in world.post("/channels", spec, expect=422)["message"]
