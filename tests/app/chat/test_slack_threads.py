"""One message for an alert or group, kept up to date, with its changes in a thread."""

import re
import threading
from dataclasses import replace

import pytest

from app.domain.channels.slack.manifest import can_slack_reach
from app.store.threads import queue_edits
from tests.support.pods import deliver, pods
from tests.support.slack_app import ROOMS, SIGNING_SECRET, TOKEN
from tests.support.visitor import Visitor


def acknowledge(world, action="acknowledge", **body):
    for alert in world.items("/alerts?state=firing"):
        world.post(f"/alerts/{alert['id']}/{action}", body, expect=200)


def settle(world):
    deliver(world, rounds=3)


def status(world):
    return world.get("/channels/ops")["status"]


def test_one_message_follows_an_alert_from_firing_to_resolved(world, hook, slack):
    slack.add_channel()
    pods(hook, [1])
    settle(world)
    [message] = slack.messages
    assert message.title == "Critical: Crashing on shop/api-1"
    assert list(message.buttons) == ["acknowledge", "silence"]

    acknowledge(world, note="Rolling back")
    settle(world)
    assert message.title == "Acknowledged · Critical: Crashing on shop/api-1"
    assert "Acknowledged by admin" in message.text and list(message.buttons) == ["silence"]

    pods(hook, [1], "resolved")
    settle(world)
    assert message.title == "Resolved: Crashing on shop/api-1" and not message.buttons
    taken, ended = message.replies
    assert "Rolling back" in taken.text and ended.title.startswith("Resolved")
    assert not taken.is_broadcast and not ended.is_broadcast

    pods(hook, [1])
    settle(world)
    assert [one.title[:8] for one in slack.messages] == ["Resolved", "Critical"]
    assert (status(world)["pending"], status(world)["abandoned"]) == (0, 0)


def test_new_alerts_in_an_old_group_are_shown_in_the_room(world, hook, slack):
    slack.add_channel()
    pods(hook, [1, 2])
    settle(world)
    acknowledge(world)
    settle(world)
    pods(hook, [1], "resolved")
    pods(hook, [3])
    settle(world)

    [message] = slack.messages
    assert message.replies[-1].is_broadcast and "api-3" in message.replies[-1].text
    assert message.title == "Critical: Crashing in shop (2 firing, 1 resolved)"
    assert "Acknowledged by admin (1 of 2)" in message.text and "acknowledge" in message.buttons


def test_after_a_day_a_groups_new_alerts_begin_a_new_message(world, hook, slack):
    slack.add_channel()
    pods(hook, [1])
    settle(world)
    world.advance("25h")
    pods(hook, [2])
    settle(world)
    pods(hook, [1, 2], "resolved")
    settle(world)

    assert [one.title for one in slack.messages[:2]] == [
        "Resolved: Crashing on shop/api-1",
        "Resolved: Crashing on shop/api-2",
    ]


@pytest.mark.parametrize("change", ["rise", "reminder", "escalation", "unacknowledge"])
def test_what_must_be_noticed_is_shown_in_the_room_and_mentions_who_is_on_call(
    world, hook, slack, change
):
    slack.add_channel(
        remind_every="1h" if change == "reminder" else None,
        min_severity=None if change == "escalation" else "info",
    )
    world.post("/people", {"name": "p1", "contacts": [{"channel": "ops", "to": "U0P1"}]})
    for name, starts in (("db", "2020-01-06T09:00"), ("web", "2090-01-06T09:00")):
        layer = {"people": ["p1"], "starts": starts, "shift": "7d"}
        world.post("/rotas", {"name": name, "layers": [layer]})
    world.patch("/channels/ops", {"mention_rotas": ["db", "web"]})
    if change == "escalation":
        world.post("/escalations", {"name": "up", "steps": [{"after": "1h", "channels": ["ops"]}]})
    hook.fire("DiskFull", severity="warning")
    if change == "escalation":
        world.advance("1h")
        world.sweep("escalation")
        hook.fire("DiskFull", host="db-2")
    settle(world)

    if change == "rise":
        hook.fire("DiskFull", severity="critical")
    elif change == "unacknowledge":
        acknowledge(world)
        settle(world)
        acknowledge(world, "unacknowledge")
    else:
        world.advance("1h")
        world.sweep("escalation")
    settle(world)

    [message] = slack.messages
    *quiet, loud = message.replies
    assert loud.is_broadcast and "@U0P1" in loud.markup and "@U0P1" in message.markup
    assert "No one is on call for web" in loud.text
    assert all("@U0P1" not in reply.markup for reply in quiet)
    world.delete("/rotas/db", expect=409)


def test_a_flapping_alert_is_not_shown_as_resolved_while_its_resolve_is_held(world, hook, slack):
    slack.add_channel(group_by=None)
    for _ in range(6):
        hook.fire("Link")
        deliver(world, step="5s")
        hook.resolve("Link")
        deliver(world, step="5s")
    message = slack.messages[-1]
    assert "flapping" in message.title
    hook.fire("Link")
    acknowledge(world)
    settle(world)

    assert slack.messages[-1] is message and message.title.startswith("Acknowledged · ")


def test_an_alerts_words_never_become_a_mention_or_a_link(world, hook, slack):
    slack.add_channel()
    words = "<!channel> @here <@U0P1> <https://example.com|here> &"
    hook.fire(words, summary=words * 40, labels={"team": words})
    settle(world)
    acknowledge(world, note=words)
    settle(world)

    [message] = slack.messages
    assert message.title.startswith("Acknowledged")
    for posted in (message, *message.replies):
        assert [one.rpartition("|")[2] for one in posted.markup] == ["Alert"]
        assert posted.body["parse"] == "none" and "@here" not in posted.text


def test_a_long_message_still_gets_its_thread(world, hook, slack):
    slack.add_channel()
    for number in range(12):
        hook.fire(
            "Crashing", host=f"h{number}", summary=f"{number}{'界' * 100}", severity="critical"
        )
    settle(world)
    acknowledge(world)
    settle(world)

    assert len(slack.receiver.accepted[0].raw) > 4096
    assert slack.messages[0].title.startswith("Acknowledged")


@pytest.mark.parametrize("found_by", ["reply", "edit"])
def test_news_of_a_deleted_message_is_posted_anew(world, hook, slack, found_by):
    slack.add_channel()
    pods(hook, [1])
    settle(world)
    if found_by == "reply":
        slack.messages.clear()
    else:
        slack.next_answers["chat.update"].append("message_not_found")
    pods(hook, [2])
    settle(world)
    message = slack.messages[-1]
    assert "api-2" in message.text and "2 firing" in message.title

    pods(hook, [1, 2], "resolved")
    settle(world)
    assert message.title.startswith("Resolved")
    assert (status(world)["pending"], status(world)["abandoned"]) == (0, 0)


def test_an_archived_channel_loses_nothing(world, hook, slack):
    slack.add_channel()
    pods(hook, [1])
    settle(world)
    slack.archived.add("C0ALERTS")
    pods(hook, [2])
    settle(world)
    assert "The Slack channel is archived" in status(world)["last_error"]

    world.patch("/channels/ops", {"channel": "other"})
    settle(world)
    assert slack.messages[1].room == "C0OTHER" and "api-2" in slack.messages[1].text


def test_a_channel_that_was_made_anew_under_its_name_gets_the_news(world, hook, slack, monkeypatch):
    slack.add_channel()
    pods(hook, [1])
    settle(world)
    slack.archived.add("C0ALERTS")
    monkeypatch.setitem(ROOMS, "alerts", "C0NEW")
    pods(hook, [2])
    settle(world)

    assert [message.room for message in slack.messages] == ["C0ALERTS", "C0NEW"]


def test_a_throttled_edit_waits_and_repeats_no_reply(world, hook, slack):
    slack.add_channel()
    pods(hook, [1])
    settle(world)
    slack.next_answers["chat.update"].append((429, {"Retry-After": 600}))
    pods(hook, [1], "resolved")
    settle(world)
    [message] = slack.messages
    assert message.title.startswith("Critical")

    deliver(world, step="5m")
    assert message.title.startswith("Resolved") and len(message.replies) == 1


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("not_in_channel", "Invite the app"),
        ("token_revoked", "Bot User OAuth Token"),
        ("internal_error", "internal_error"),
        ((200, {}, b"<html>Sign in</html>"), "did not come from Slack"),
        ("hang", "no answer in time"),
    ],
)
def test_a_failure_says_why_and_the_alert_arrives_later(world, hook, slack, answer, reason):
    slack.add_channel(timeout="2s")
    released = threading.Event()
    hang = lambda: released.wait(30) and 500  # noqa: E731
    slack.next_answers["chat.postMessage"].append(hang if answer == "hang" else answer)
    pods(hook, [1])
    deliver(world, rounds=1)
    released.set()
    assert reason in status(world)["last_error"] and not slack.messages

    settle(world)
    assert len(slack.messages) == 1


def test_a_summary_is_kept_up_to_date_too(world, hook, slack):
    slack.add_channel(group_by=None)
    pods(hook, range(150))
    deliver(world, rounds=5, step="10s")
    [summary] = [one for one in slack.messages if one.title.startswith("Summary")]
    world.post("/alerts/150/acknowledge", expect=200)
    deliver(world, rounds=80, step="1200ms")

    assert "Acknowledged by admin (1 of " in summary.text


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        ({"url_ref": "TOCSIN_SECRET_URL"}, "not both"),
        ({"token_ref": None}, "or an incoming webhook"),
        ({"token_ref": None, "url_ref": "TOCSIN_SECRET_URL"}, "An incoming webhook cannot"),
        ({"channel": "two words"}, "such as #alerts"),
        ({"mention_rotas": ["db"]}, "db does not exist"),
        ({"token_ref": "TOCSIN_SECRET_URL"}, "goes in url_ref"),
    ],
)
def test_a_wrong_channel_is_refused_with_the_remedy(world, slack, more, problem):
    world.secret("URL", slack.receiver.url)
    with pytest.raises(AssertionError, match=problem):
        slack.add_channel(**more)


def test_the_console_asks_for_the_token_and_stores_it(world, hook, slack):
    operator = Visitor(world).signed_in_as("operator")
    assert re.search('<input[^>]* name="channel"', operator.text("/new/channels?kind=slack"))
    typed = {"name": "ops", "kind": "slack", "channel": "#alerts"}
    secrets = {"token_ref": TOKEN, "signing_secret_ref": SIGNING_SECRET}
    saved = operator.post(
        "/new/channels", typed | secrets | {"api_url": f"{slack.receiver.url}/api"}
    )
    assert saved.status_code == 303
    pods(hook, [1])
    settle(world)

    assert slack.press(slack.messages[0], "acknowledge", "U0P1") == 200
    assert TOKEN not in world.dump() and SIGNING_SECRET not in world.dump()


def test_without_a_signing_secret_buttons_are_links(world, hook, slack):
    slack.add_channel(signing_secret_ref=None)
    pods(hook, [1])
    settle(world)

    [message], console = slack.messages, world.runtime.settings.public_url
    assert not message.buttons
    assert message.markup[:2] == [
        f"{console}/alerts/1|Acknowledge",
        f"{console}/new/silence?alert=1|Silence",
    ]


@pytest.mark.parametrize(
    ("address", "is_reached"),
    [
        ("https://tocsin.example.com", True),
        ("http://tocsin.example.com", False),
        ("https://localhost:8080", False),
        ("https://10.0.0.1", False),
        ("https://tocsin.corp.internal", False),
    ],
)
def test_buttons_need_an_address_that_slack_can_reach(world, slack, address, is_reached):
    slack.add_channel()
    channel = world.runtime.run(lambda work: work.config()).channels["ops"]
    hosted = replace(channel, api_url="https://slack.com/api")
    world.restart(public_url=address)
    settings = world.get("/slack/manifest")["manifest"]["settings"]

    assert hosted.has_buttons(address) is can_slack_reach(address) is is_reached
    assert settings.get("interactivity", {}).get("request_url") == (
        f"{address}/hook/slack/actions" if is_reached else None
    )


def test_a_silence_from_elsewhere_edits_the_message_and_so_does_its_end(world, hook, slack):
    slack.add_channel()
    pods(hook, [1])
    hook.fire("Other")
    settle(world)
    acknowledge(world)
    deliver(world, rounds=6)
    message = next(one for one in slack.messages if "Crashing" in one.title)
    before = len(world.queued("ops"))

    silence = world.silence(name="Crashing")
    settle(world)
    assert "Silenced by admin" in message.text and "silence" not in message.buttons
    assert len(world.queued("ops")) == before + 1

    world.delete(f"/silences/{silence['id']}")
    world.sweep("review")
    settle(world)
    assert "Silenced" not in message.text and "silence" in message.buttons


def test_an_edit_is_withdrawn_if_the_channel_becomes_another_kind(world, hook, slack, receiver):
    slack.add_channel()
    pods(hook, [1])
    settle(world)
    thread = world.sql("SELECT thread FROM thread_alerts")[0].thread
    world.runtime.run(lambda work: queue_edits(work, "ops", [thread]))

    webhook = {"name": "ops", "kind": "webhook", "url": f"{receiver.url}/new"}
    world.post("/config/apply", {"config": {"channels": [webhook]}})
    settle(world)

    [edit] = [one for one in world.items("/deliveries") if one["kind"] == "edit"]
    assert edit["detail"] == "the channel no longer posts through an app"
