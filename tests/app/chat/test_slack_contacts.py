"""A person's contact on a Slack channel."""

import json

from tests.support.pods import deliver, pods


def page_p1(world, hook):
    world.post("/people", {"name": "p1", "contacts": [{"channel": "ops", "to": "U0P1"}]})
    world.post("/escalations", {"name": "up", "steps": [{"after": "0s", "people": ["p1"]}]})
    pods(hook, [1, 2])
    world.sweep("escalation")
    deliver(world)


def private_links(message):
    return [one for one in message.markup if "/hook/ack/" in one]


def test_a_page_is_a_direct_message_that_is_kept_up_to_date(world, hook, slack):
    slack.add_channel(channel=None)
    page_p1(world, hook)
    [message] = slack.messages
    [link] = private_links(message)
    assert message.room == "D0P1"

    pods(hook, [1], "resolved")
    deliver(world, rounds=3)
    assert "1 firing, 1 resolved" in message.title and private_links(message) == [link]

    world.post("/users", {"name": "p1", "role": "responder"})
    world.call("PUT", "/slack/members/U0P1", {"user": "p1"})
    slack.press(message, "acknowledge", "U0P1")
    deliver(world, rounds=3)
    assert message.title.startswith("Acknowledged") and not private_links(message)
    assert slack.messages == [message] and len(message.replies) == 2


def test_the_shared_room_never_gets_the_private_link(world, hook, slack):
    slack.add_channel()
    page_p1(world, hook)
    pods(hook, [1], "resolved")
    deliver(world, rounds=4)

    by_room = {message.room: message for message in slack.messages}
    shared = by_room["C0ALERTS"]
    assert private_links(by_room["D0P1"]) and "1 resolved" in shared.title
    assert not any(map(private_links, [shared, *shared.replies]))


def test_an_incoming_webhook_mentions_the_person_and_holds_no_private_link(world, hook, receiver):
    url = world.secret("URL", receiver.url)
    world.post("/channels", {"name": "ops", "kind": "slack", "url_ref": url, "min_severity": None})
    page_p1(world, hook)

    [sent] = [json.dumps(one.body) for one in receiver.accepted]
    assert "<@U0P1>" in sent and "/hook/ack/" not in sent
