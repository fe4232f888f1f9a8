import pytest

from tests.support.pods import deliver
from tests.support.rotas import set_up_rota
from tests.support.runbooks import WEB, define, say
from tests.support.slack_app import SlackApp

STEPS = [say("look", "<!channel> 3 pods crash", attach=True), say("restart")]


@pytest.fixture
def slack(world, receiver):
    return SlackApp(world, receiver)


def test_evidence_is_a_quiet_reply_in_the_alerts_thread(world, hook, slack):
    slack.add_channel()
    define(world, STEPS)
    hook.fire(severity="critical", labels=WEB)
    world.run_jobs()
    deliver(world, rounds=4)
    [message] = slack.messages
    [reply] = message.replies
    assert "3 pods crash" in reply.text and "<!channel>" not in reply.markup
    assert not reply.is_broadcast


def test_a_channel_that_mentions_people_gets_only_what_was_done(world, hook, slack, receiver):
    set_up_rota(world, receiver)
    slack.add_channel(mention_rotas=["db"])
    define(world, STEPS, hold_pages=True)
    hook.fire(severity="critical", labels=WEB)
    world.run_jobs()
    deliver(world, rounds=2)
    assert slack.messages == []
    hook.resolve(severity="critical", labels=WEB)
    deliver(world, rounds=4)
    [message] = slack.messages
    assert "look succeeded, restart succeeded" in message.text and "p1" not in message.markup
