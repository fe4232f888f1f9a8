import pytest
import requests

from tests.support.contacts import REASON, add_person, count_unreached, deliver_after, page, queue
from tests.support.mail import add_channel, running_mail_server


def test_a_real_ntfy_server_gets_the_link_as_an_action(world, hook, ntfy):
    world.post("/channels", {"name": "push", "kind": "ntfy", "url": ntfy, "template": "Own words"})
    add_person(world, channel="push")
    links = {"url": "https://example.com/graph", "annotations": {"runbook": "https://example.com"}}
    queue(world, [hook.fire(severity="critical", **links)["alert_id"]])
    deliver_after(world)
    push = requests.get(f"{ntfy}/address-of-p1/json?poll=1", timeout=30).json()
    assert (push["title"], push["message"], push["priority"]) == ("Own words", REASON, 5)
    assert [action["label"] for action in push["actions"]] == ["Acknowledge", "Alert", "Runbook"]
    assert "/hook/ack/" in push["actions"][0]["url"]
    assert len(world.items("/deliveries")) == 1


def test_mail_goes_to_the_person_alone_and_a_refusal_fails_at_once(world, hook, authority):
    with running_mail_server(authority) as mailbox:
        add_channel(world, mailbox.port, min_severity=None)
        add_person(world, "p1", "mail", "p1@example.com")
        add_person(world, "p2", "mail", "gone@example.com")
        queue(world, [page(world, hook)], "p2")
        deliver_after(world)
    [mail] = mailbox.mails
    assert (mailbox.envelopes[0].rcpt_tos, mail["To"]) == (["p1@example.com"], "p1@example.com")
    assert mail.get_content().startswith(REASON)
    assert "Acknowledge: " in mail.get_content()
    assert count_unreached(world) == 1


def test_telegram_writes_to_the_private_chat_and_keeps_the_link_from_the_group(
    world, hook, receiver
):
    spec = {"name": "bot", "kind": "telegram", "url": receiver.url, "chat_id": -5, "thread_id": 7}
    world.post("/channels", {**spec, "token_ref": world.secret("BOT", "1:a"), "group_wait": "0"})
    add_person(world, channel="bot", to="42")
    page(world, hook)
    deliver_after(world)
    by_chat = {one.body["chat_id"]: one.body for one in receiver.accepted}
    assert "/hook/ack/" in by_chat["42"]["text"]
    assert "message_thread_id" not in by_chat["42"]
    assert "/hook/ack/" not in by_chat["-5"]["text"]
    assert "/alerts/1" in by_chat["-5"]["text"]


@pytest.mark.parametrize(
    "spec",
    [
        {"kind": "ntfy", "url": "https://localhost"},
        {"kind": "telegram", "url": "https://localhost", "token_ref": "TOCSIN_SECRET_BOT"},
        {"kind": "email", "host": "localhost", "from": "tocsin@example.com"},
    ],
)
def test_a_channel_without_an_address_only_serves_people(world, hook, spec):
    refusal = world.post("/channels", {"name": "own", "min_severity": "info", **spec}, expect=422)
    assert "only for people's contacts" in str(refusal)
    assert world.post("/channels", {"name": "own", **spec})["min_severity"] is None
    assert "sends nothing" in str(world.get("/channels/own")["warnings"])
    hook.fire(severity="critical")
    assert world.queued("own") == []
    world.post("/channels/own/test", expect=409)
    assert "only for contacts" in str(world.rule(channels=["own"])["warnings"])


@pytest.mark.parametrize("owner", ["push", "other"])
@pytest.mark.parametrize("field", ["topic", "topic_ref"])
def test_the_link_stays_out_of_any_channels_own_topic(world, hook, receiver, field, owner):
    topic = "team" if field == "topic" else world.secret("TOPIC", "team")
    for name in ("push", "other"):
        spec = {"name": name, "kind": "ntfy", "url": receiver.url, "min_severity": None}
        world.post("/channels", {**spec, field: topic} if name == owner else spec)
    add_person(world, "p1", "push", "team")
    add_person(world, "p2", "push", "own")
    queue(world, [page(world, hook)], "p2")
    deliver_after(world)
    has_link = {one.body["topic"]: b"/hook/ack/" in one.raw for one in receiver.accepted}
    assert has_link == {"team": False, "own": True}
