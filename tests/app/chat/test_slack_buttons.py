"""A press of a button in Slack: who may make one, and what it does."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.pods import deliver, pods
from tests.support.slack_app import signed
from tests.support.visitor import Visitor


@pytest.fixture
def message(world, hook, slack):
    """About two alerts. U0P1 is linked to the responder p1."""
    slack.add_channel()
    link(world, "U0P1", "p1", "responder")
    pods(hook, [1, 2])
    deliver(world)
    return slack.messages[0]


def link(world, member, name, role):
    user = world.post("/users", {"name": name, "role": role})
    world.call("PUT", f"/slack/members/{member}", {"user": name})
    return user


def takers(world):
    return [alert["acknowledged_by"] for alert in world.items("/alerts?state=firing")]


def audited(world, action):
    return [entry for entry in world.items("/audit") if entry["action"] == action]


def invitation_for(world, slack, message, member):
    slack.press(message, "acknowledge", member)
    deliver(world)
    to, text = slack.ephemeral[-1]
    assert to == member and text.startswith("Nothing was done")
    return re.search(r"<(.+)\|Link your account>", text)[1]


def test_a_press_acknowledges_as_the_linked_user(world, slack, message):
    assert slack.press(message, "acknowledge", "U0P1") == 200
    world.deliver()
    deliver(world, rounds=1, step="2s")

    assert takers(world) == ["@p1", "@p1"]
    assert "Acknowledged by @\u200bp1" in message.text
    assert [entry["actor"] for entry in audited(world, "alert.acknowledge")] == ["@p1"]
    assert audited(world, "alert.slack.press")[0]["details"]["member"] == "U0P1"


def test_a_press_covers_only_what_its_message_showed(world, hook, slack, message):
    press = slack.signed_press(message, "acknowledge", "U0P1")
    pods(hook, [3])
    hook.fire("Other")
    deliver(world, rounds=4)
    slack.post(*press)
    assert takers(world) == ["@p1", "@p1", None, None]

    slack.press(message.replies[0], "acknowledge", "U0P1")
    assert takers(world) == ["@p1", "@p1", "@p1", None]


def test_a_large_group_is_finished_after_slack_has_its_answer(world, hook, slack, message):
    pods(hook, range(3, 301))
    deliver(world, rounds=3)
    body, headers = slack.signed_press(message, "acknowledge", "U0P1")
    with world.app.test_client().post("/hook/slack/actions", data=body, headers=headers):
        assert takers(world).count("@p1") == 250
    assert takers(world).count("@p1") == 300


@pytest.mark.parametrize("action", ["acknowledge", "silence"])
def test_a_double_click_acts_once(world, slack, message, action):
    presses = [slack.signed_press(message, action, "U0P1") for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda press: slack.post(*press), presses)) == [200, 200]
    deliver(world, rounds=4)

    assert len(audited(world, "alert.slack.press")) == 1
    assert slack.ephemeral == [("U0P1", f"This is already {action}d.")]
    assert f"{action.capitalize()}d by " in message.text and action not in message.buttons


def test_a_silence_lasts_an_hour_and_holds_no_other_alert(world, hook, slack, message):
    slack.press(message, "silence", "U0P1")

    assert {(one["created_by"], one["expires_at"]) for one in world.items("/silences")} == {
        ("@p1", world.at("1h").isoformat())
    }
    assert pods(hook, [3])[0]["outcome"] != "silenced"


def test_a_replay_does_nothing(world, slack, message):
    press = slack.signed_press(message, "acknowledge", "U0P1")
    slack.post(*press)
    world.post("/alerts/1/unacknowledge", expect=200)

    assert slack.post(*press) == 200
    assert takers(world) == [None, "@p1"]


def test_only_slacks_recent_signature_for_that_channel_is_accepted(world, slack, message):
    slack.add_channel(name="second", signing_secret_ref=world.secret("SECOND", "another app's"))
    body, headers = slack.signed_press(message, "acknowledge", "U0P1")
    answers = [
        slack.press(message, "acknowledge", "U0P1", secret="a guess"),
        slack.press(message, "acknowledge", "U0P1", secret="another app's"),
        slack.press(message, "acknowledge", "U0P1", age=400),
        slack.post(body + "&more", headers),
        slack.post(body, {}),
        slack.post(b"\xff", headers),
        slack.post(body, headers | {"X-Slack-Signature": "é"}),
        slack.post(body, headers | {"X-Slack-Request-Timestamp": "9" * 400}),
    ]

    assert set(answers) == {401} and takers(world) == [None, None]


@pytest.mark.parametrize("body", ["ssl_check=1", "payload=[", 'payload={"type":"shortcut"}'])
def test_anything_else_from_slack_is_ignored(slack, message, body):
    assert slack.post(*signed(body)) == 200


def test_whoever_may_not_press_is_told_why(world, hook, slack, message):
    link(world, "U0P2", "p2", "viewer")
    world.delete(f"/users/{link(world, 'U0P3', 'p3', 'admin')['id']}")
    world.post("/users", {"name": "p3", "role": "admin"})
    for member in ("U0P2", "U0P3"):
        slack.press(message, "acknowledge", member)
    assert takers(world) == [None, None]
    late = slack.signed_press(message, "silence", "U0P1")
    pods(hook, [1, 2], "resolved")
    slack.post(*late)
    deliver(world, rounds=4)

    told = dict(slack.ephemeral)
    assert "needs the respond permission" in told["U0P2"]
    assert "does not know which of its users you are" in told["U0P3"]
    assert "no alert of this message still fires" in told["U0P1"]


def test_a_member_links_their_own_account(world, slack, message):
    address = invitation_for(world, slack, message, "U0P2")
    invitation = address.partition("=")[2]
    visitor = Visitor(world).signed_in_as("responder", "p2")
    assert "U0P2" in visitor.text(address) and invitation not in world.dump()
    assert len(world.get("/slack/members")["items"]) == 1

    visitor.post("/slack/link", {"invitation": invitation})
    slack.press(message, "acknowledge", "U0P2")
    assert takers(world) == ["@p2", "@p2"]
    assert "U0P2" in visitor.text("/slack") and "U0P1" not in visitor.text("/slack")

    for member in ("U0P1", "U0P2"):
        visitor.post(f"/slack/members/{member}/unlink")
    assert [one["member"] for one in world.get("/slack/members")["items"]] == ["U0P1"]


def test_no_one_else_can_link_an_account(world, slack, message):
    invitation = invitation_for(world, slack, message, "U0P2").partition("=")[2]
    operator = Visitor(world).signed_in_as("operator")
    operator.post("/slack", {"member": "U0P9", "user": "p1"})
    operator.post("/slack/link", {"invitation": invitation.replace("U0P2", "U0P9")})
    world.advance("15m")
    operator.post("/slack/link", {"invitation": invitation})

    assert [one["member"] for one in world.get("/slack/members")["items"]] == ["U0P1"]


def test_an_admin_links_accounts_in_the_console_and_on_the_command_line(world, cli):
    admin = Visitor(world).signed_in_as("admin", "p1")
    assert "chat:write" in admin.text("/slack") and "chat:write" in cli("slack manifest")
    assert "no user of that name" in admin.post("/slack", {"member": "U0P1", "user": "p9"}).text
    admin.post("/slack", {"member": "U0P1", "user": "p1"})
    assert "member ID" in cli("slack link p1 p1", code=1)
    cli("slack link U0P2 p1")
    cli("slack unlink U0P1")

    assert "U0P2" in cli("slack members") and "U0P1" not in cli("slack members")
    assert len(audited(world, "access.slack.link")) == 2
    assert len(audited(world, "access.slack.unlink")) == 1
